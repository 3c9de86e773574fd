#pragma once

#include "python/scalars.hpp"

// Arguments that stand for an array or a resource: Kiln's own, and other libraries' handles.
namespace kiln::bindings {

/// The result of kiln.reinterpret.
struct ReinterpretedArray {
  nb::object array;
};

/// The state of a kiln.TensorMap.
struct MappedArray {
  nb::object array;
  AnyArrayView view;  ///< As it was when it was mapped.
  std::array<std::byte, sizeof(TensorMap)> descriptor;
};

/// The array in a `ReinterpretedArray` or a `MappedArray`, or else `object` itself.
nb::handle unwrap_array(nb::handle object);

/// The argument for the 128 bytes of a `CUtensorMap`.
detail::Argument descriptor_argument(const void* descriptor, Scalars& scalars);

/// Reads a texture, a surface, a `CUdeviceptr` or a tensor map of CuPy, cuda.core or cuda.bindings.
/// Returns nothing for any other object.
std::optional<detail::Argument> read_foreign_handle(nb::handle object, const Type& wanted,
                                                    Scalars& scalars);

}  // namespace kiln::bindings
