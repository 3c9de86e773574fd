#pragma once

#include "python/buffer.hpp"

// How other libraries take a kiln.Buffer.
namespace kiln::bindings {

/// A DLPack capsule. `stream` is the consumer's, with the meaning that `__dlpack__` gives it.
nb::object export_to_dlpack(const SharedBuffer& buffer, std::optional<std::intptr_t> stream,
                            bool is_versioned);

/// The `__cuda_array_interface__` dictionary. A consumer holds only `self`, so the memory then
/// lasts as long as that object, even if it is closed.
nb::dict export_to_cuda_interface(nb::handle self, const SharedBuffer& buffer);

}  // namespace kiln::bindings
