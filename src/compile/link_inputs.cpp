#include "compile/link_inputs.hpp"

#include <algorithm>

#include "code/readers.hpp"
#include "compile/target.hpp"
#include "support/text.hpp"
#include "toolkit/nvcc.hpp"

namespace kiln::detail {
namespace {

/// The start of the symbols through which kernels call the device runtime.
constexpr std::string_view runtime_prefix = "__cudaCDP";

/// Without `KILN_ARCH` or a device to ask, the default is the target that all inputs were made for.
Target default_target(const std::vector<ObjectCode>& inputs) try {
  return resolve_target("");
} catch (const ToolkitError&) {
  const auto base_of = [](const ObjectCode& input) {
    return input.arch().substr(0, input.arch().find_first_of("af"));
  };
  const std::string first = base_of(inputs.front());
  if (!first.starts_with("sm_") ||
      std::ranges::count(inputs, first, base_of) != std::ssize(inputs)) {
    throw;
  }
  return resolve_target(first);
}

}  // namespace

std::string arch_for(const std::vector<ObjectCode>& inputs, const std::string& arch) {
  if (!arch.empty()) {
    return arch;
  }
  const Target target = default_target(inputs);
  for (const char* suffix : {"a", "f"}) {
    if (target.suffix.empty() &&
        std::ranges::count(inputs, target.sm() + suffix, &ObjectCode::arch) > 0) {
      return (target.is_virtual ? target.compute() : target.sm()) + suffix;
    }
  }
  return target.is_virtual ? target.compute() : target.sm();
}

bool may_hold_ltoir(const std::vector<ObjectCode>& inputs) {
  return std::ranges::any_of(inputs, [](const ObjectCode& input) {
    return input.type() != CodeType::cubin && input.type() != CodeType::ptx;
  });
}

bool needs_lto_switched(std::string_view log, bool lto) {
  return contains(log, lto ? "NVVM_ERROR_NO_MODULE_IN_PROGRAM" : "without LTO enabled");
}

bool needs_device_runtime(const ObjectCode& code) {
  const std::string& bytes = data_of(code).bytes;
  const bool is_readable = code.type() == CodeType::ptx || code.type() == CodeType::cubin;
  return is_readable && contains(bytes, runtime_prefix) &&
         std::ranges::any_of(
             code.type() == CodeType::ptx ? ptx_imports(bytes) : cubin_imports(bytes),
             [](std::string_view symbol) { return symbol.starts_with(runtime_prefix); });
}

bool lacks_device_runtime(std::string_view log) { return contains(log, runtime_prefix); }

bool is_of_device_runtime(const KernelInfo& kernel) {
  return contains(kernel.lowered_name, "_cuda_device_runtime_cu_");
}

ObjectCode device_runtime() { return ObjectCode::from_file(device_runtime_library()); }

std::string why_not_linkable(const ObjectCode& input, const std::string& arch) {
  if (!input.arch().starts_with("sm_") || input.type() == CodeType::fatbin) {
    return {};
  }
  const Target own = resolve_target(input.arch());
  const Target wanted = resolve_target(arch);
  const bool is_of_family = own.number / 10 == wanted.number / 10;
  const bool fits = own.number <= wanted.number &&
                    (input.type() != CodeType::cubin || is_of_family) &&
                    (own.suffix != "a" || own.sm() == wanted.sm()) &&
                    (own.suffix != "f" || (is_of_family && !wanted.suffix.empty()));
  return fits ? ""
              : fmt::format(
                    "{0} was made for {1}, and cannot be linked for {2}; compile it for {2}, or "
                    "give the linker {1} as its arch",
                    input.name(), own.sm(), wanted.sm());
}

}  // namespace kiln::detail
