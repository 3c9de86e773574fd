#include "kiln/module.hpp"

#include <array>
#include <bit>

#include "code/lookup.hpp"
#include "code/spelling.hpp"
#include "compile/link_inputs.hpp"
#include "runtime/kernel_state.hpp"
#include "support/text.hpp"

namespace kiln {

using namespace detail;

struct detail::ModuleState final : Resource {
  explicit ModuleState(ObjectCode source) : code{std::move(source)} {
    const RelaxedCaptureScope relaxed;
    check_load(api.cuLibraryLoadData(&handle, data_of(code).bytes.c_str(), keys.data(),
                                     values.data(), 2, nullptr, nullptr, 0));
  }

  ModuleState(const ModuleState&) = delete;
  ModuleState& operator=(const ModuleState&) = delete;

  ~ModuleState() override {
    const RelaxedCaptureScope relaxed;
    check_release(api.cuLibraryUnload(handle), "unload a module");  // This waits for its kernels.
  }

  /// The driver loads lazily, so any call that needs the code may be the one to find fault with it.
  void check_load(CUresult result) const {
    if (result != CUDA_SUCCESS) {
      const std::string_view messages = trim(jit_log.data());
      fail_in_driver(result, fmt::format("load {}{}{}{}{}", code.name(),
                                         code.arch().empty() ? "" : ", made for ", code.arch(),
                                         messages.empty() ? "" : ":\n", messages));
    }
  }

  const Driver& api = driver();
  ObjectCode code;
  std::array<char, 4096> jit_log{};
  std::array<CUjit_option, 2> keys{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{jit_log.data(), std::bit_cast<void*>(jit_log.size() - 1)};
  CUlibrary handle = nullptr;

  std::vector<KernelInfo> listed_by_driver;
  std::span<const KernelInfo> infos = code.kernels();
  std::mutex mutex;
  std::vector<std::unique_ptr<KernelState>> kernels;  ///< One for each info, made on first use.
};

namespace {

ObjectCode loadable(const ObjectCode& code) {
  const CodeType type = code.type();
  if (type != CodeType::cubin && type != CodeType::ptx && type != CodeType::fatbin) {
    fail("{} is {}, which cannot be loaded; give it to a Linker first", code.name(),
         to_string(type));
  }
  if (needs_device_runtime(code)) {
    return Linker{{code}, {.arch = type == CodeType::cubin ? code.arch() : ""}}.link();
  }
  return code;
}

KernelInfo ask_driver(const ModuleState& module, CUkernel kernel) {
  const char* symbol = nullptr;
  module.check_load(module.api.cuKernelGetName(&symbol, kernel));
  std::vector<Type> parameters;
  while (true) {
    std::size_t offset = 0;
    std::size_t size = 0;
    const CUresult result =
        module.api.cuKernelGetParamInfo(kernel, parameters.size(), &offset, &size);
    if (result == CUDA_ERROR_INVALID_VALUE) {  // There is no other way to count them.
      return describe_kernel(symbol, parameters);
    }
    module.check_load(result);
    parameters.push_back({.size = size});
  }
}

/// Only the driver can read a compressed fatbin.
void list_by_driver(ModuleState& module) {
  if (module.api.cuLibraryEnumerateKernels == nullptr) {
    fail<ToolkitError>(
        "cannot list the kernels of {}: a compressed fatbin needs driver 550 (CUDA 12.4) or later. "
        "Update it, or build the fatbin with --no-compress.",
        module.code.name());
  }
  const ContextScope scope{current_context()};
  unsigned count = 0;
  module.check_load(module.api.cuLibraryGetKernelCount(&count, module.handle));
  std::vector<CUkernel> handles(count);
  if (count > 0) {
    module.check_load(module.api.cuLibraryEnumerateKernels(handles.data(), count, module.handle));
  }
  for (CUkernel kernel : handles) {
    module.listed_by_driver.push_back(ask_driver(module, kernel));
  }
  sort_by_name(module.listed_by_driver);
  module.infos = module.listed_by_driver;
}

Kernel get_loaded(const std::shared_ptr<ModuleState>& module, const KernelInfo& info) {
  const std::scoped_lock lock{module->mutex};
  auto& state = module->kernels[static_cast<std::size_t>(&info - module->infos.data())];
  if (!state) {
    CUkernel handle = nullptr;
    module->check_load(
        driver().cuLibraryGetKernel(&handle, module->handle, info.lowered_name.c_str()));
    state = std::make_unique<KernelState>(info, handle, module.get());
  }
  return Access::make<Kernel>(std::shared_ptr<KernelState>{module, state.get()});
}

}  // namespace

Module::Module(const ObjectCode& code) : state_{make_resource<ModuleState>(loadable(code))} {
  if (code.type() == CodeType::fatbin && code.kernels().empty()) {
    list_by_driver(*state_);
  }
  state_->kernels.resize(state_->infos.size());
}

Kernel Module::kernel(std::string_view name) const {
  return get_loaded(state_.owner(), get_kernel(data_of(code()), state_->infos, name));
}

std::vector<Kernel> Module::kernels() const {
  std::vector<Kernel> all;
  all.reserve(state_->infos.size());
  for (const KernelInfo& info : state_->infos) {
    all.push_back(get_loaded(state_.owner(), info));
  }
  return all;
}

DeviceSpan<std::byte> Module::variable_bytes(StreamRef stream, std::string_view name,
                                             std::size_t element_size) const {
  const std::string* const known = find_variable(data_of(code()), name);
  const std::string symbol = known != nullptr ? *known : std::string{name};
  const ContextScope scope{stream.context()};
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult result = driver().cuLibraryGetGlobal(&address, &size, handle(), symbol.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) {
    fail("{} has no variable named {}; {}", code().name(), name, list_variables(data_of(code())));
  }
  state_->check_load(result);
  if (size % element_size != 0) {
    fail("{} has {} bytes, which is no whole number of {}-byte elements", name, size, element_size);
  }
  const DeviceSpan bytes{std::bit_cast<std::byte*>(address), size};
  register_range(bytes.data(), size, state_.owner());
  return bytes;
}

const ObjectCode& Module::code() const noexcept { return state_->code; }

CUlibrary Module::handle() const noexcept { return state_->handle; }

}  // namespace kiln
