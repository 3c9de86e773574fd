#include "kiln/kernel.hpp"

#include <algorithm>
#include <limits>

#include "runtime/declared_shape.hpp"
#include "runtime/launch_limits.hpp"
#include "runtime/module_state.hpp"
#include "runtime/native_config.hpp"

namespace kiln {

using namespace detail;

namespace {

constexpr std::size_t default_shared_memory = std::size_t{48} << 10;
constexpr std::uint64_t portable_cluster_size = 8;

void check_kernel(CUresult result, const KernelState& kernel, std::string_view action) {
  if (result != CUDA_SUCCESS) {
    fail_in_driver(result, fmt::format("{} {}", action, kernel.info.name));
  }
}

int get(const KernelState& kernel, Device device, CUfunction_attribute attribute) {
  int value = 0;
  check_kernel(driver().cuKernelGetAttribute(&value, attribute, kernel.handle, device.id()), kernel,
               "get an attribute of");
  return value;
}

void set(const KernelState& kernel, Device device, CUfunction_attribute attribute, int value) {
  const CUresult result =
      driver().cuKernelSetAttribute(attribute, value, kernel.handle, device.id());
  if (result == CUDA_ERROR_INVALID_VALUE) {
    fail("{}: attribute {} cannot be set, or not to {}", kernel.info.name,
         static_cast<int>(attribute), value);
  }
  check_kernel(result, kernel, "set an attribute of");
}

void allow_shared_memory(KernelState& kernel, Device device, std::size_t bytes) {
  const std::scoped_lock lock{kernel.mutex};
  auto allowed = static_cast<std::size_t>(
      get(kernel, device, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES));
  if (bytes > allowed) {
    const int fixed = get(kernel, device, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    const int limit = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
    if (bytes > static_cast<std::size_t>(limit - fixed)) {
      fail(
          "{}: shared_memory is {} bytes and the kernel declares {} more, but the limit on {} is "
          "{}",
          kernel.info.name, bytes, fixed, device.name(), limit);
    }
    set(kernel, device, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, static_cast<int>(bytes));
    allowed = bytes;
  }
  kernel.devices[static_cast<std::size_t>(device.id())].allowed_shared_memory = allowed;
}

Dim3 best_block(KernelState& kernel, Device device, std::size_t shared_memory) {
  const ContextScope scope{device.context()};
  int resident_blocks = 0;
  int best = 0;
  check_kernel(driver().cuOccupancyMaxPotentialBlockSize(
                   &resident_blocks, &best, kernel.function(device), nullptr, shared_memory, 0),
               kernel, "choose a block size for");
  return std::max(best, 1);
}

}  // namespace

KernelState::KernelState(const KernelInfo& kernel, CUkernel loaded, ModuleState& home,
                         const DeclaredShape& declared)
    : shared_memory_without_opt_in{
          default_shared_memory -
          std::min(default_shared_memory,
                   kernel.resources ? kernel.resources->shared_memory : default_shared_memory)},
      devices(static_cast<std::size_t>(device_count())),
      declares_shape{declared != DeclaredShape{}},
      needs_checks{home.needs_checks()},
      handle{loaded},
      compact_signature{kernel.signature},
      info{kernel},
      module{home},
      shape{declared} {}

CUfunction KernelState::function(int device, const Context& primary) {
  OnDevice& known = devices[static_cast<std::size_t>(device)];
  if (known.context == &primary) {
    return known.function;
  }
  const ContextScope scope{primary.handle};
  const RelaxedCaptureScope relaxed;
  CUfunction loaded = nullptr;
  check_kernel(api.cuKernelGetFunction(&loaded, handle), *this, "load");
  if (known.context != nullptr) {  // A reset may have undone these.
    known.allowed_shared_memory = 0;
    known.allows_large_clusters = false;
  }
  known.function = loaded;
  known.context = &primary;
  return loaded;
}

void KernelState::opt_in(Device device, const LaunchConfig& config) {
  OnDevice& known = devices[static_cast<std::size_t>(device.id())];
  if (config.shared_memory > known.allowed_shared_memory) {
    allow_shared_memory(*this, device, config.shared_memory);
  }
  if (volume(declared_cluster(*this).value_or(config.cluster_blocks)) > portable_cluster_size &&
      !known.allows_large_clusters) {
    set(*this, device, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1);
    known.allows_large_clusters = true;
  }
}

const KernelInfo& Kernel::info() const noexcept { return state_->info; }

CUkernel Kernel::handle() const noexcept { return state_->handle; }

int Kernel::attribute(Device device, KernelAttribute attribute) const {
  return get(*state_, device, static_cast<CUfunction_attribute>(attribute));
}

void Kernel::set_attribute(Device device, KernelAttribute attribute, int value) const {
  state_->module.mark_changed();
  const std::scoped_lock lock{state_->mutex};
  set(*state_, device, static_cast<CUfunction_attribute>(attribute), value);
  KernelState::OnDevice& known = state_->devices[static_cast<std::size_t>(device.id())];
  known.allowed_shared_memory = 0;
  known.allows_large_clusters = false;
  if (attribute == KernelAttribute::max_dynamic_shared_memory) {
    state_->shared_memory_without_opt_in = 0;
  }
}

int Kernel::max_active_blocks(Device device, Dim3 block, std::size_t shared_memory) const {
  block = block_for(*state_, block);
  check_block(*this, device, block);
  state_->opt_in(device, {.shared_memory = shared_memory});
  const ContextScope scope{device.context()};
  int blocks = 0;
  check_kernel(
      driver().cuOccupancyMaxActiveBlocksPerMultiprocessor(
          &blocks, state_->function(device), static_cast<int>(volume(block)), shared_memory),
      *state_, "get the occupancy of");
  return blocks;
}

double Kernel::occupancy(Device device, Dim3 block, std::size_t shared_memory) const {
  const int blocks = max_active_blocks(device, block, shared_memory);
  const std::uint64_t threads = (volume(block_for(*state_, block)) + 31) / 32 * 32;
  return blocks * static_cast<double>(threads) /
         device.attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
}

int Kernel::max_active_clusters(Device device, const LaunchConfig& config) const {
  LaunchConfig wanted = config;
  wanted.grid = declared_cluster(*state_).value_or(config.grid);  // The answer is the same for any.
  wanted = with_declared_shape(*state_, wanted);
  state_->opt_in(device, wanted);
  const ContextScope scope{device.context()};
  const NativeConfig native{wanted, nullptr};
  int clusters = 0;
  const CUresult result =
      driver().cuOccupancyMaxActiveClusters(&clusters, state_->function(device), native.get());
  if (result != CUDA_SUCCESS) {
    check_limits(*this, device, wanted);
  }
  check_kernel(result, *state_, "get the occupancy of");
  return clusters;
}

LaunchConfig Kernel::config_for(Device device, std::size_t count, std::size_t shared_memory) const {
  state_->opt_in(device, {.shared_memory = shared_memory});
  const std::optional<Dim3> declared = declared_block(*state_);
  const Dim3 block = declared ? *declared : best_block(*state_, device, shared_memory);
  const Dim3 cluster = declared_cluster(*state_).value_or(Dim3{});
  const std::size_t threads = std::size_t{block.x} * cluster.x;
  const std::size_t blocks = ((count / threads) + (count % threads != 0 ? 1 : 0)) * cluster.x;
  if (blocks > std::numeric_limits<int>::max()) {
    fail("{}: {} threads are more than a grid holds along x", name(), count);
  }
  return {.grid = {blocks, cluster.y, cluster.z}, .block = block, .shared_memory = shared_memory};
}

}  // namespace kiln
