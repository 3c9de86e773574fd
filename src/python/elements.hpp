#pragma once

#include "python/convert.hpp"
#include "python/dlpack.hpp"

// Element types, in the spellings of NumPy and DLPack.
namespace kiln::bindings {

/// From an array interface's `typestr`, such as "<f4". Throws `BadValue`.
Type element_of_typestr(std::string_view typestr);
/// From a `numpy.dtype`. Throws `BadValue`.
Type element_of_dtype(nb::handle dtype);
/// The cached element type of this very dtype object, or null if `element_of_dtype` has not seen
/// it.
const Type* known_element(nb::handle dtype);
/// From DLPack's type. Throws `ArgumentError`. The reference never dangles.
const Type& element_of_dlpack(dlpack::DataType type);

/// A `numpy.dtype` from anything that names one, PyTorch's too. Where NumPy has not been taught
/// bfloat16 or a smaller float, that is a record with one field of this name.
nb::object to_dtype(nb::handle object);
nb::object dtype_of(const Type& element);

/// DLPack's type, or nothing if it has none, as for a struct.
std::optional<dlpack::DataType> to_dlpack(const Type& element);

/// As `element_of_dtype`, but an error calls the value "the dtype".
inline Type element_of(nb::handle dtype) {
  return with_subject([] { return "the dtype"; }, [&] { return element_of_dtype(dtype); });
}

}  // namespace kiln::bindings
