#pragma once

#include <memory>

#include "kiln/memory_pool.hpp"

namespace kiln::detail {

/// The allocator given to `MemoryPool::set_allocator`, or else Kiln's pool.
std::shared_ptr<Allocator> allocator_of(Device device);

/// A stream of Kiln's own that only allocates and releases, and that nobody can capture.
StreamRef memory_stream(Device device);

}  // namespace kiln::detail
