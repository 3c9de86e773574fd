#pragma once

#include "python/buffer.hpp"

// How other libraries take a kiln.Buffer.
namespace kiln::bindings {

/// `stream` is as `__dlpack__` has it.
nb::object export_to_dlpack(const SharedBuffer& buffer, std::optional<std::intptr_t> stream,
                            bool is_versioned);

/// The memory then lasts as long as `self`, even if that is closed, since that is all that a
/// consumer of this interface holds.
nb::dict export_to_cuda_interface(nb::handle self, const SharedBuffer& buffer);

}  // namespace kiln::bindings
