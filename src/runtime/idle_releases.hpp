#pragma once

#include <cstddef>
#include <functional>

#include "toolkit/context.hpp"

// Releases that need the device to be idle: of code, of pinned memory, and of memory that unknown
// streams may use. Any wait for the device holds up every thread's launches, so they are queued
// until something waits anyway: a load of code, `Device::synchronize`, or a trim of the pool.
namespace kiln::detail {

/// For a release that does its own waiting, and so may run in the flush of any device.
inline constexpr int any_device = -1;

/// Queues `release` to run once `device` has finished all work so far. This call does not use the
/// driver.
void release_when_idle(int device, std::size_t bytes, std::function<void()> release);

/// Runs `wait`, which must wait for the device, and then the releases queued before it.
void flush_idle_releases(int device, const std::function<void()>& wait);
/// Runs the queued releases, after a `wait_for_context` if the device has any.
void flush_idle_releases(int device);
/// Flushes all devices, if the queued releases hold more than 1 GiB in all.
void flush_excess_idle_releases();

/// Waits as `cuCtxSynchronize` does, but without invalidating any capture.
void wait_for_context(const Context& context);

}  // namespace kiln::detail
