#pragma once

#include <cuda.h>

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

// A stand-in for libcuda.so.1 that records what it is asked. It has an sm_90 and an sm_80 device,
// keeps device memory on the host, and runs no kernel itself.
namespace fake {

struct Call {
  std::string name;
  CUcontext current;  ///< The calling thread's context.
};

struct Launch {
  std::string symbol;
  CUcontext context;  ///< The one that the driver would run it in.
  CUlaunchConfig config;
  std::vector<CUlaunchAttribute> attributes;
  std::vector<std::string> arguments;
  const void* image;  ///< That the kernel was loaded from.
};

struct Record {
  std::vector<Call> calls;
  std::vector<Launch> launches;
  /// How many bytes to read of each argument of a launch.
  std::vector<std::size_t> argument_sizes;
  /// What the next call to a function returns in place of doing its work.
  std::map<std::string, CUresult> failures;
  /// The stream that each address was last freed on, or null if it was freed at once.
  std::map<const void*, CUstream> freed_on;
  /// Each stream that was made to wait, with the stream of that event.
  std::vector<std::pair<CUstream, CUstream>> waits;
  /// Runs a kernel, in place of nothing.
  std::function<void(const Launch&, void** arguments)> on_launch;
  double clock = 0;  ///< The milliseconds that events read.
  /// Makes `cuLaunchKernel` return at once, as a driver that costs nothing would.
  bool ignore_launches = false;
  std::size_t device_memory = SIZE_MAX;  ///< Allocations beyond it fail.
  /// Attributes that replace those of the sm_90 device.
  std::map<CUdevice_attribute, int> attributes_of_device_0;

  int count(const std::string& name) const;
};

Record& record();

/// How many streams, events, libraries, graphs and allocations have not been released or reset.
int live_objects();

CUcontext create_context(int device);
CUstream create_stream(CUcontext context);
CUcontext current_context();
/// A stream of a new green context on `device`.
CUstream create_green_stream(int device);
/// Begins or ends a capture, as another library would. Its graph lasts until `destroy_graphs`.
void set_capturing(CUstream stream, bool capturing);
void destroy_graphs();
/// For `on_launch`: does `work` now, or during a capture at each launch of that graph.
void enqueue(CUstream stream, const std::function<void()>& work);
/// While a stream is busy, the events that are recorded on it have not finished.
void set_busy(CUstream stream, bool busy);
/// As `cudaDeviceReset`. The primary context's streams, events and graphs must not be used again.
void reset_device(int device);
/// Forgets all calls and plans. Unlike an assignment, it is safe while other threads make calls.
void clear_record();

/// A function by its name in the driver.
void* function(const std::string& name);

}  // namespace fake
