#pragma once

#include "python/scalars.hpp"

// Arguments that stand for an array or a resource: Kiln's own, and other libraries' handles.
namespace kiln::bindings {

/// What kiln.reinterpret gives.
struct ReinterpretedArray {
  nb::object array;
};

/// What is behind a kiln.TensorMap.
struct MappedArray {
  nb::object array;
  AnyArrayView view;  ///< As it was when it was mapped.
  std::array<std::byte, sizeof(TensorMap)> descriptor;
};

/// The array behind either of those, or else `object`.
nb::handle array_behind(nb::handle object);

/// The argument for the 128 bytes of a `CUtensorMap`.
detail::Argument descriptor_argument(const void* descriptor, Scalars& scalars);

/// Nothing unless `object` is a texture, a surface, a `CUdeviceptr` or a tensor map of CuPy,
/// cuda.core or cuda.bindings.
std::optional<detail::Argument> read_foreign_handle(nb::handle object, const Type& wanted,
                                                    Scalars& scalars);

}  // namespace kiln::bindings
