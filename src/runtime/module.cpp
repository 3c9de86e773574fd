#include "kiln/module.hpp"

#include "code/lookup.hpp"
#include "runtime/kept_code.hpp"

namespace kiln {

using namespace detail;

namespace {

Kernel kernel_in(const std::shared_ptr<ModuleState>& module, const KernelInfo& info) {
  return Access::make<Kernel>(std::shared_ptr<KernelState>{module, &module->kernel(info)});
}

}  // namespace

Module::Module(const ObjectCode& code) : state_{load_exclusive(code)} {}

Module detail::shared_module(const ObjectCode& code) {
  return Access::make<Module>(load_shared(code));
}

Module Kernel::module() const {
  return Access::make<Module>(std::shared_ptr<ModuleState>{state_.owner(), &state_->module});
}

Kernel Module::kernel(std::string_view name) const {
  return kernel_in(state_.owner(), get_kernel(data_of(code()), state_->infos(), name));
}

std::vector<Kernel> Module::kernels() const {
  std::vector<Kernel> all;
  all.reserve(state_->infos().size());
  for (const KernelInfo& info : state_->infos()) {
    all.push_back(kernel_in(state_.owner(), info));
  }
  return all;
}

DeviceSpan<std::byte> Module::variable_bytes(StreamRef stream, std::string_view name,
                                             std::size_t element_size) const {
  const DeviceSpan<std::byte> bytes = state_->variable(stream, name, state_.owner());
  if (bytes.size() % element_size != 0) {
    fail("{} has {} bytes, which is no whole number of {}-byte elements", name, bytes.size(),
         element_size);
  }
  return bytes;
}

const ObjectCode& Module::code() const noexcept { return state_->code(); }

CUlibrary Module::handle() const noexcept {
  state_->mark_changed();  // The caller can reach the variables through the handle.
  return state_->handle();
}

}  // namespace kiln
