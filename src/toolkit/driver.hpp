#pragma once

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>
#include <string_view>

#include "toolkit/loaded.hpp"

// Each function is asked for at the version of the typedef that holds it, since several change
// their parameters in later drivers.
#define KILN_DRIVER_FUNCTIONS(X)                       \
  X(cuCtxGetCurrent, 4000)                             \
  X(cuCtxGetDevice, 2000)                              \
  X(cuCtxGetId, 12000)                                 \
  X(cuCtxPopCurrent, 4000)                             \
  X(cuCtxPushCurrent, 4000)                            \
  X(cuCtxSetCurrent, 4000)                             \
  X(cuCtxSynchronize, 2000)                            \
  X(cuDeviceGetAttribute, 2000)                        \
  X(cuDeviceGetCount, 2000)                            \
  X(cuDeviceGetName, 2000)                             \
  X(cuDevicePrimaryCtxRetain, 7000)                    \
  X(cuDeviceTotalMem, 3020)                            \
  X(cuEventCreate, 2000)                               \
  X(cuEventDestroy, 4000)                              \
  X(cuEventElapsedTime, 2000)                          \
  X(cuEventQuery, 2000)                                \
  X(cuEventRecord, 2000)                               \
  X(cuEventSynchronize, 2000)                          \
  X(cuGetErrorName, 6000)                              \
  X(cuGetErrorString, 6000)                            \
  X(cuGraphDestroy, 10000)                             \
  X(cuGraphExecDestroy, 10000)                         \
  X(cuGraphExecUpdate, 12000)                          \
  X(cuGraphInstantiateWithFlags, 11040)                \
  X(cuGraphLaunch, 10000)                              \
  X(cuGraphRetainUserObject, 11030)                    \
  X(cuInit, 2000)                                      \
  X(cuKernelGetAttribute, 12000)                       \
  X(cuKernelGetFunction, 12000)                        \
  X(cuKernelSetAttribute, 12000)                       \
  X(cuLaunchKernel, 4000)                              \
  X(cuLaunchKernelEx, 11060)                           \
  X(cuLibraryGetGlobal, 12000)                         \
  X(cuLibraryGetKernel, 12000)                         \
  X(cuLibraryLoadData, 12000)                          \
  X(cuLibraryUnload, 12000)                            \
  X(cuLinkAddData, 6050)                               \
  X(cuLinkComplete, 5050)                              \
  X(cuLinkCreate, 6050)                                \
  X(cuLinkDestroy, 5050)                               \
  X(cuMemAlloc, 3020)                                  \
  X(cuMemAllocFromPoolAsync, 11020)                    \
  X(cuMemcpyAsync, 4000)                               \
  X(cuMemFree, 3020)                                   \
  X(cuMemFreeAsync, 11020)                             \
  X(cuMemFreeHost, 2000)                               \
  X(cuMemGetInfo, 3020)                                \
  X(cuMemHostAlloc, 2020)                              \
  X(cuMemPoolCreate, 11020)                            \
  X(cuMemPoolGetAttribute, 11020)                      \
  X(cuMemPoolSetAttribute, 11020)                      \
  X(cuMemPoolTrimTo, 11020)                            \
  X(cuMemsetD16Async, 3020)                            \
  X(cuMemsetD32Async, 3020)                            \
  X(cuMemsetD8Async, 3020)                             \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050) \
  X(cuOccupancyMaxActiveClusters, 11070)               \
  X(cuOccupancyMaxPotentialBlockSize, 6050)            \
  X(cuOccupancyMaxPotentialClusterSize, 11070)         \
  X(cuPointerGetAttribute, 4000)                       \
  X(cuStreamBeginCapture, 10010)                       \
  X(cuStreamCreateWithPriority, 5050)                  \
  X(cuStreamDestroy, 4000)                             \
  X(cuStreamEndCapture, 10000)                         \
  X(cuStreamGetCaptureInfo, 11030)                     \
  X(cuStreamGetCtx, 9020)                              \
  X(cuStreamGetFlags, 5050)                            \
  X(cuStreamGetId, 12000)                              \
  X(cuStreamGetPriority, 5050)                         \
  X(cuStreamIsCapturing, 10000)                        \
  X(cuStreamQuery, 2000)                               \
  X(cuStreamSynchronize, 2000)                         \
  X(cuStreamWaitEvent, 3020)                           \
  X(cuTensorMapEncodeTiled, 12000)                     \
  X(cuThreadExchangeStreamCaptureMode, 10010)          \
  X(cuUserObjectCreate, 11030)

// These are null on drivers older than 12.4.
#define KILN_OPTIONAL_DRIVER_FUNCTIONS(X) \
  X(cuKernelGetName, 12030)               \
  X(cuKernelGetParamInfo, 12040)          \
  X(cuLibraryEnumerateKernels, 12040)     \
  X(cuLibraryGetKernelCount, 12040)       \
  X(cuStreamGetGreenCtx, 12040)

namespace kiln::detail {

// CUDA 12's cudaTypedefs.h leaves these out.
using PFN_cuLibraryEnumerateKernels_v12040 = CUresult (*)(CUkernel*, unsigned, CUlibrary);
using PFN_cuLibraryGetKernelCount_v12040 = CUresult (*)(unsigned*, CUlibrary);
using PFN_cuStreamGetGreenCtx_v12040 = CUresult (*)(CUstream, void**);

/// The CUDA driver's functions, loaded at run time.
struct Driver {
  SharedLibrary library;
  CudaVersion version{};
  std::string identity{};  ///< For the keys of the cache.

#define KILN_DECLARE(name, since) PFN_##name##_v##since name = nullptr;
  KILN_DRIVER_FUNCTIONS(KILN_DECLARE)
  KILN_OPTIONAL_DRIVER_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE

  /// Does not initialise CUDA.
  static Driver load();

  /// A function as the `cuda.h` of release `cuda_version` declares it, or null.
  void* symbol(const char* name, int cuda_version) const;
  /// As in "CUDA_ERROR_OUT_OF_MEMORY (out of memory)".
  std::string describe(CUresult result) const;
};

/// The driver, initialised. Throws `ToolkitError` if there is none, or no GPU.
const Driver& driver();
/// Null until `driver` has succeeded.
const Driver* started_driver() noexcept;

/// Throws `DriverError`, or `ToolkitError` for versions that do not fit, as "cannot <action>: ...".
[[noreturn]] void fail_in_driver(CUresult result, std::string_view action);

inline void check(CUresult result, std::string_view action) {
  if (result != CUDA_SUCCESS) [[unlikely]] {
    fail_in_driver(result, action);
  }
}

/// For the result of a query: false if the work is still running.
inline bool finished(CUresult result, std::string_view action) {
  check(result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result, action);
  return result == CUDA_SUCCESS;
}

/// For destructors: logs a failure, unless the process is ending and the driver has gone already.
void check_release(CUresult result, std::string_view action) noexcept;

}  // namespace kiln::detail
