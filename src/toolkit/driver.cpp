#include "toolkit/driver.hpp"

#include <atomic>

#include "support/log.hpp"
#include "toolkit/report.hpp"

namespace kiln::detail {
namespace {

std::atomic<const Driver*> started{nullptr};
std::atomic<const Driver*> inherited{nullptr};  ///< What a fork disables, once `cuInit` is called.
std::atomic<bool> is_forked_child{false};

template <class... Arguments>
CUresult refuse_call(Arguments... /*arguments*/) {
  return CUDA_ERROR_DEINITIALIZED;
}

/// CUDA does not survive a fork, and some of its functions then crash. So in the child each one
/// answers as at the end of a process: calls fail, and releases do nothing.
void disown_driver() {
  if (auto* const api = const_cast<Driver*>(inherited.load())) {
#define KILN_REFUSE(name, since) api->name = refuse_call;
    KILN_DRIVER_FUNCTIONS(KILN_REFUSE)
    KILN_OPTIONAL_DRIVER_FUNCTIONS(KILN_REFUSE)
#undef KILN_REFUSE
    is_forked_child = true;
    started = api;
  }
}

SharedLibrary open_driver() {
  try {
    return SharedLibrary{"libcuda.so.1"};
  } catch (const ToolkitError& error) {
    fail<ToolkitError>(
        "No NVIDIA driver was found ({}). Running needs a GPU and its driver; compiling for a "
        "stated target does not.",
        error.what());
  }
}

const Driver& start_driver() {
  const Driver& loaded = Loaded<Driver>::instance().get();
  inherited = &loaded;
  if (const CUresult result = loaded.cuInit(0); result != CUDA_SUCCESS) {
    inherited = nullptr;
    fail<ToolkitError>(
        "No GPU can be used: the driver for CUDA {} at {} says {}. Check nvidia-smi and "
        "CUDA_VISIBLE_DEVICES, and that this process was not forked from one that used CUDA.",
        loaded.version.text(), loaded.library.path().native(), loaded.describe(result));
  }
  started.store(&loaded, std::memory_order_release);
  return loaded;
}

}  // namespace

Driver Driver::load() {
  Driver loaded{open_driver()};
  PFN_cuDriverGetVersion_v2020 get_version = nullptr;
  bind_function(get_version, loaded.library.symbol("cuDriverGetVersion"), loaded.library,
                "cuDriverGetVersion");
  int number = 0;
  if (get_version(&number) == CUDA_ERROR_STUB_LIBRARY) {
    fail<ToolkitError>(
        "{} is the toolkit's stub driver, which is only for linking against. Take its folder off "
        "LD_LIBRARY_PATH; running needs a GPU and its real driver.",
        loaded.library.path().native());
  }
  loaded.version = CudaVersion::from_number(number);
  loaded.identity = loaded.version.text() + loaded.library.identity();
  if (loaded.version.major < 12) {
    fail<ToolkitError>("The driver at {} is for CUDA {}. Update it to release 525 (12.0) or later.",
                       loaded.library.path().native(), loaded.version.text());
  }

#define KILN_BIND(name, since) \
  bind_function(loaded.name, loaded.symbol(#name, since), loaded.library, #name);
  KILN_DRIVER_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
#define KILN_BIND(name, since) \
  loaded.name = reinterpret_cast<PFN_##name##_v##since>(loaded.symbol(#name, since));
  KILN_OPTIONAL_DRIVER_FUNCTIONS(KILN_BIND)
#undef KILN_BIND
  on_fork(disown_driver);
  return loaded;
}

void* Driver::symbol(const char* name, int cuda_version) const {
  const auto get_address =
      reinterpret_cast<PFN_cuGetProcAddress_v12000>(library.symbol("cuGetProcAddress_v2"));
  void* address = nullptr;
  const bool found = get_address != nullptr &&
                     get_address(name, &address, cuda_version, CU_GET_PROC_ADDRESS_LEGACY_STREAM,
                                 nullptr) == CUDA_SUCCESS;
  return found ? address : nullptr;
}

std::string Driver::describe(CUresult result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  if (cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return fmt::format("error {}", static_cast<int>(result));
  }
  return fmt::format("{} ({})", name, text);
}

const Driver& driver() {
  const Driver* const ready = started.load(std::memory_order_acquire);
  return ready != nullptr ? *ready : start_driver();
}

const Driver* started_driver() noexcept { return started; }

void fail_in_driver(CUresult result, std::string_view action) {
  if (is_forked_child) {
    throw DriverError{
        fmt::format(
            "cannot {}: this process was forked from one that had used CUDA, which does not "
            "survive "
            "a fork. Asking the GPU for its target is such a use; set arch or KILN_ARCH, fork "
            "sooner, or start a new program, as Python's \"spawn\" does",
            action),
        static_cast<int>(result)};
  }
  std::string message = fmt::format("cannot {}: {}", action, driver().describe(result));
  switch (result) {
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
      fail_with_versions(
          message, "Compile to a cubin, update the driver, or use a toolkit no newer than it.");
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
      fail_with_versions(message,
                         "Compile for this device's Device::arch(), with a toolkit whose major "
                         "version is no newer than the driver's.");
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
      message +=
          ". An earlier kernel faulted, and CUDA cannot go on in this process; compute-sanitizer "
          "finds the line if the kernel has line_info";
      break;
    default: break;
  }
  throw DriverError{message, static_cast<int>(result)};
}

void check_release(CUresult result, std::string_view action) noexcept {
  if (result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED) {
    return;
  }
  const char* name = "an unknown error";
  started.load()->cuGetErrorName(result, &name);
  log(LogLevel::warning, "cannot {}: {}", action, name != nullptr ? name : "an unknown error");
}

}  // namespace kiln::detail
