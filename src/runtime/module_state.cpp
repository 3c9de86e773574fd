#include "runtime/module_state.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "code/lookup.hpp"
#include "code/spelling.hpp"
#include "compile/link_inputs.hpp"
#include "runtime/capture.hpp"
#include "runtime/idle_releases.hpp"
#include "support/text.hpp"

namespace kiln::detail {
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

/// The image that a device of this capability would run, or nothing if only the driver can read it.
std::optional<Image> image_for(const ObjectCode& code, int capability) {
  const std::string& bytes = data_of(code).bytes;
  return code.type() == CodeType::fatbin ? fatbin_image_for(bytes, capability)
                                         : Image{code.type(), bytes};
}

DeclaredShapes shapes_in(const Image& image) {
  return image.type == CodeType::cubin ? cubin_shapes(image.bytes) : ptx_shapes(image.bytes);
}

DeclaredShape shape_of(const DeclaredShapes& shapes, const KernelInfo& kernel) {
  const auto found = shapes.find(kernel.lowered_name);
  return found != shapes.end() ? found->second : DeclaredShape{};
}

/// Copies names and signatures from a fatbin to one of its images. An image shows little of its
/// parameters, but all images of a fatbin that Kiln has packed have the same.
void take_signatures(const ObjectCode& fatbin, CodeData& image) {
  image.name = fatbin.name();
  image.lowered_names = data_of(fatbin).lowered_names;
  for (KernelInfo& kernel : image.contents.kernels) {
    const auto known =
        std::ranges::find(fatbin.kernels(), kernel.lowered_name, &KernelInfo::lowered_name);
    if (fatbin.made_by() && known != fatbin.kernels().end()) {
      kernel.signature = known->signature;
    }
  }
}

std::size_t size_of_parameter(const Parameter& parameter) { return parameter.type.size; }

/// Asks the driver for a kernel's declared cluster. The driver does not say whether the grid counts
/// clusters, so this throws where it might: `__cluster_dims__` makes clusters mandatory, and
/// `__block_size__` does not.
DeclaredShape ask_for_shape(const KernelInfo& kernel, CUkernel handle, int device) {
  const auto ask = [&](int attribute) {
    int value = 0;
    driver().cuKernelGetAttribute(&value, static_cast<CUfunction_attribute>(attribute), handle,
                                  device);
    return static_cast<std::uint32_t>(value);
  };
  const DeclaredShape shape{.cluster = {ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH),
                                        ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                                        ask(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)}};
  if (std::ranges::max(shape.cluster) > 1 && ask(CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET) == 0) {
    fail(
        "{} declares clusters, but a compressed fatbin does not show whether its grid counts them; "
        "build it with --no-compress",
        kernel.name);
  }
  return shape;
}

}  // namespace

struct ModuleState::JitLog {
  std::array<char, 4096> text{};
  std::array<CUjit_option, 2> keys{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values{text.data(), std::bit_cast<void*>(text.size() - 1)};
};

ModuleState::ModuleState(const ObjectCode& code, Device device)
    : code_{loadable(code)},
      jit_log_{std::make_shared<JitLog>()},
      device_{device},
      variables_in_(static_cast<std::size_t>(device_count())) {
  const RelaxedCaptureScope relaxed;
  check_load(driver().cuLibraryLoadData(&handle_, data_of(code_).bytes.c_str(),
                                        jit_log_->keys.data(), jit_log_->values.data(), 2, nullptr,
                                        nullptr, 0));
  try {
    describe();
  } catch (...) {
    check_release(driver().cuLibraryUnload(handle_), "unload a module");
    throw;
  }
}

// An unload waits for the device. The driver may use the code and the log until then.
ModuleState::~ModuleState() {
  std::ranges::for_each(ranges_, forget_range);
  release_when_idle(any_device, size(), [handle = handle_, code = code_, jit_log = jit_log_] {
    check_release(driver().cuLibraryUnload(handle), "unload a module");
  });
}

void ModuleState::check_load(CUresult result) const {
  if (result != CUDA_SUCCESS) {
    const std::string_view messages = trim(jit_log_->text.data());
    fail_in_driver(result, fmt::format("load {}{}{}{}{}", code_.name(),
                                       code_.arch().empty() ? "" : ", made for ", code_.arch(),
                                       messages.empty() ? "" : ":\n", messages));
  }
}

void ModuleState::describe() {
  const std::optional<Image> image = image_for(code_, device_.compute_capability());
  const Contents* contents = &data_of(code_).contents;
  if (code_.type() == CodeType::fatbin) {
    if (image) {
      image_.contents = read_contents(image->type, image->bytes);
    } else {
      list_by_driver();
    }
    take_signatures(code_, image_);
    sort_by_name(image_.contents.kernels);
    contents = &image_.contents;
    for (int other = 0; other < device_count(); ++other) {
      has_other_images_ |= Device{other}.compute_capability() != device_.compute_capability();
    }
  }
  infos_ = contents->kernels;
  kernels_.resize(infos_.size());
  shapes_ = image ? shapes_in(*image) : DeclaredShapes{};
  state_size_ = contents->state_size;
  has_state_ = state_size_ > 0 || !image;
}

void ModuleState::list_by_driver() {
  const Driver& api = driver();
  if (api.cuLibraryEnumerateKernels == nullptr) {
    fail<ToolkitError>(
        "cannot list the kernels of {}: it has no image for {}, or a compressed one, which needs "
        "driver 550 (CUDA 12.4) or later. Update that, or build the fatbin with --no-compress.",
        code_.name(), device_.arch());
  }
  const ContextScope scope{current_context()};
  unsigned count = 0;
  check_load(api.cuLibraryGetKernelCount(&count, handle_));
  std::vector<CUkernel> handles(count);
  if (count > 0) {
    check_load(api.cuLibraryEnumerateKernels(handles.data(), count, handle_));
  }
  for (CUkernel kernel : handles) {
    const char* symbol = nullptr;
    check_load(api.cuKernelGetName(&symbol, kernel));
    std::vector<Type> parameters;
    std::size_t offset = 0;
    std::size_t size = 0;
    CUresult result{};
    while ((result = api.cuKernelGetParamInfo(kernel, parameters.size(), &offset, &size)) !=
           CUDA_ERROR_INVALID_VALUE) {  // There is no other way to count them.
      check_load(result);
      parameters.push_back({.size = size});
    }
    image_.contents.kernels.push_back(describe_kernel(symbol, parameters));
  }
  is_listed_by_driver_ = true;
}

KernelState& ModuleState::kernel(const KernelInfo& info) {
  const std::scoped_lock lock{mutex_};
  auto& state = kernels_[static_cast<std::size_t>(&info - infos_.data())];
  if (!state) {
    const RelaxedCaptureScope relaxed;
    CUkernel handle = nullptr;
    check_load(driver().cuLibraryGetKernel(&handle, handle_, info.lowered_name.c_str()));
    state = std::make_unique<KernelState>(
        info, handle, *this,
        is_listed_by_driver_ ? ask_for_shape(info, handle, device_.id()) : shape_of(shapes_, info));
  }
  return *state;
}

DeviceSpan<std::byte> ModuleState::variable(StreamRef stream, std::string_view name,
                                            const std::shared_ptr<void>& owner) {
  const CodeData& known_code = image_.contents.variables.empty() ? data_of(code_) : image_;
  const std::string* const known = find_variable(known_code, name);
  const std::string symbol = known != nullptr ? *known : std::string{name};
  const ContextScope scope{stream.context()};
  const RelaxedCaptureScope relaxed;
  check_variables(stream.device());
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult result = driver().cuLibraryGetGlobal(&address, &size, handle_, symbol.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) {
    fail("{} has no variable named {}; {}", code_.name(), name, list_variables(known_code));
  }
  check_load(result);
  has_state_ = true;
  const DeviceSpan bytes{std::bit_cast<std::byte*>(address), size};
  register_range(bytes.data(), size, owner);
  const std::scoped_lock lock{mutex_};
  ranges_.insert(bytes.data());
  for (const auto& state : kernels_) {
    if (state) {
      state->needs_checks = true;
    }
  }
  return bytes;
}

bool ModuleState::has_lost_variables() const {
  return std::ranges::any_of(variables_in_, [](const Context* context) {
    return context != nullptr && !context->is_alive();
  });
}

void ModuleState::check_use(const KernelState& kernel, Device device) {
  if (has_state_) {
    check_variables(device);
  }
  if (has_other_images_ && device != device_) {
    check_image(kernel, device);
  }
}

// After a reset the driver would load the code again, with the variables as they first were.
void ModuleState::check_variables(Device device) {
  std::atomic<const Context*>& context = variables_in_[static_cast<std::size_t>(device.id())];
  if (const Context* const known = context) {
    known->require_alive("module");
  } else {
    context = &primary_context(device.id());
  }
}

void ModuleState::check_image(const KernelState& kernel, Device device) {
  const std::scoped_lock lock{mutex_};
  if (checked_images_.contains({&kernel, device.id()})) {
    return;
  }
  const std::optional<Image> image = image_for(code_, device.compute_capability());
  const auto is_alike = [&](const KernelInfo& other) {
    return other.lowered_name == kernel.info.lowered_name &&
           std::ranges::equal(other.signature.parameters, kernel.info.signature.parameters, {},
                              size_of_parameter, size_of_parameter) &&
           shape_of(shapes_in(*image), other) == kernel.shape;
  };
  if (image && std::ranges::none_of(read_contents(image->type, image->bytes).kernels, is_alike)) {
    fail(
        "{} of {} is missing or differs in the image for {}, and this module is described for {}; "
        "make another with that device current",
        kernel.info.name, code_.name(), device.arch(), device_.arch());
  }
  checked_images_.emplace(&kernel, device.id());
}

}  // namespace kiln::detail
