#pragma once

#include <cstddef>
#include <functional>

#include "toolkit/context.hpp"

// Releases that need the device to be idle: of code, of pinned memory, and of memory that streams
// unknown may use. Any wait for the device holds up every thread's launches, so they are put off
// until something waits anyway: a load of code, `Device::synchronize`, or a trim of the pool.
namespace kiln::detail {

inline constexpr int any_device = -1;

/// Has `release` run once `device` has finished all work so far. It makes no call to the driver.
void retire(int device, std::size_t bytes, std::function<void()> release);

/// Runs `wait`, which must wait for the device, and then what had been retired for it.
void release_retired(int device, const std::function<void()>& wait);
/// The same with `wait_for_context`, and only if there is something to release.
void release_retired(int device);
/// The same for all devices, if more has gathered than a process should be left without.
void release_excess();

/// As `cuCtxSynchronize`, but it spoils no capture.
void wait_for_context(const Context& context);

}  // namespace kiln::detail
