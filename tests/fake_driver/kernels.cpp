// Libraries, kernels and launches.

#include <deque>
#include <span>

#include "fake_driver/state.hpp"

struct CUlib_st {
  const void* image;
  std::deque<CUkern_st> kernels{};
  std::map<std::string, std::array<int, 4>> variables{};
};

namespace fake {
namespace {

int attribute(CUkernel kernel, int device, CUfunction_attribute which) {
  const std::map<int, int>& set = kernel->attributes.at(static_cast<std::size_t>(device));
  if (const auto found = set.find(which); found != set.end()) {
    return found->second;
  }
  switch (which) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: return 48 << 10;
    default: return 0;
  }
}

bool within_limits(const CUlaunchConfig& config, CUkernel kernel, int device) {
  const std::uint64_t threads =
      std::uint64_t{config.blockDimX} * config.blockDimY * config.blockDimZ;
  for (const CUlaunchAttribute& option : std::span{config.attrs, config.numAttrs}) {
    if (option.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION &&
        (device != 0 || config.gridDimX % option.value.clusterDim.x != 0)) {
      return false;
    }
  }
  return config.gridDimX <= 0x7fffffff && config.gridDimY <= 65535 && config.gridDimZ <= 65535 &&
         threads >= 1 && threads <= 1024 && config.blockDimZ <= 64 &&
         config.sharedMemBytes <=
             static_cast<unsigned>(
                 attribute(kernel, device, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
}

CUresult launch(const char* name, const CUlaunchConfig& config, CUfunction function,
                void** arguments) {
  const std::scoped_lock lock{mutex()};
  if (const CUresult result = enter(name, is_default(config.hStream)); result != CUDA_SUCCESS) {
    return result;
  }
  auto* const kernel = reinterpret_cast<CUkernel>(function);
  Launch launch{kernel->symbol,
                context_of(config.hStream),
                config,
                {config.attrs, config.attrs + config.numAttrs},
                {},
                kernel->image};
  if (!within_limits(config, kernel, launch.context->device)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  for (const std::size_t size : record().argument_sizes) {
    launch.arguments.emplace_back(static_cast<const char*>(*arguments++), size);
  }
  if (record().on_launch) {
    record().on_launch(launch, arguments);
  }
  record().launches.push_back(std::move(launch));
  return CUDA_SUCCESS;
}

CUresult launch_kernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_memory,
                       CUstream stream, void** arguments, void** /*extra*/) {
  static const Record& settings = record();
  if (settings.ignore_launches) {
    return CUDA_SUCCESS;
  }
  return launch(
      "cuLaunchKernel",
      {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_memory, stream, nullptr, 0},
      function, arguments);
}

CUresult launch_kernel_ex(const CUlaunchConfig* config, CUfunction function, void** arguments,
                          void** /*extra*/) {
  return launch("cuLaunchKernelEx", *config, function, arguments);
}

}  // namespace

void define_kernels() {
  anywhere("cuLibraryLoadData",
           [](CUlibrary* library, const void* image, CUjit_option*, void**, unsigned,
              CUlibraryOption*, void**, unsigned) { return create(library, {image}); });
  anywhere("cuLibraryUnload", [](CUlibrary library) { return destroy(library); });
  anywhere("cuLibraryGetKernel", [](CUkernel* kernel, CUlibrary library, const char* symbol) {
    return give(kernel, &library->kernels.emplace_back(CUkern_st{symbol, library->image}));
  });
  in_context("cuLibraryGetGlobal",
             [](void** address, std::size_t* size, CUlibrary library, const char* symbol) {
               *address = library->variables[symbol].data();
               return give(size, 16);
             });
  in_context(
      "cuOccupancyMaxPotentialBlockSize",
      [](int*, int* block, CUfunction, void*, std::size_t, int) { return give(block, 1024); });
  in_context("cuKernelGetFunction", [](CUfunction* function, CUkernel kernel) {
    return give(function, reinterpret_cast<CUfunction>(kernel));
  });
  anywhere("cuKernelGetAttribute",
           [](int* value, CUfunction_attribute which, CUkernel kernel, CUdevice device) {
             return give(value, attribute(kernel, device, which));
           });
  anywhere("cuKernelSetAttribute",
           [](CUfunction_attribute which, int value, CUkernel kernel, CUdevice device) {
             return give(&kernel->attributes.at(static_cast<std::size_t>(device))[which], value);
           });
  in_context("cuOccupancyMaxActiveBlocksPerMultiprocessor",
             [](int* blocks, CUfunction, int, std::size_t) { return give(blocks, 1); });
  add_function("cuLaunchKernel", reinterpret_cast<void*>(&launch_kernel));
  add_function("cuLaunchKernelEx", reinterpret_cast<void*>(&launch_kernel_ex));
}

}  // namespace fake
