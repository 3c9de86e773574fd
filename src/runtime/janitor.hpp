#pragma once

#include <memory>

// A thread that sees to the releases that no later call of the host's gets to. It runs only while
// there are some, and puts nothing on the host's streams.
namespace kiln::detail {

/// Has it call `release_finished` and `release_excess` soon, and go on until nothing is pending.
void wake_janitor();

/// Has it drop `owner`. This is for the driver's callbacks, which may make no call to CUDA.
void drop_soon(std::shared_ptr<void> owner);

}  // namespace kiln::detail
