#pragma once

#include <memory>

// A background thread that runs deferred releases, so that they do not depend on a later call into
// Kiln. It runs only while some are pending, and puts nothing on the application's streams.
namespace kiln::detail {

/// Has the thread call `release_finished` and `flush_excess_idle_releases` soon, and go on until
/// nothing is pending.
void wake_release_thread();

/// Has the thread drop `owner`. This is for the driver's callbacks, which may make no call to CUDA.
void drop_on_release_thread(std::shared_ptr<void> owner);

}  // namespace kiln::detail
