#include "compile/target.hpp"

#include "support/environment.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {
namespace {

Target parse_target(std::string_view text, std::string_view origin) {
  std::string_view rest = text;
  const bool is_virtual = consume(rest, "compute_");
  const bool prefixed = is_virtual || consume(rest, "sm_");
  const std::size_t digits = rest.size() - (rest.ends_with('a') || rest.ends_with('f') ? 1 : 0);
  const int number = parse_integer<int>(rest.substr(0, digits)).value_or(0);
  if (!prefixed || number < 10 || number > 999) {
    fail("{} is \"{}\", which is not a target such as sm_90, sm_90a or compute_80", origin, text);
  }
  return {number, std::string{rest.substr(digits)}, is_virtual};
}

}  // namespace

std::string Target::sm() const { return fmt::format("sm_{}{}", number, suffix); }

std::string Target::compute() const { return fmt::format("compute_{}{}", number, suffix); }

Target resolve_target(const std::string& option) {
  if (!option.empty()) {
    return parse_target(option, "arch");
  }
  if (const auto variable = environment("KILN_ARCH")) {
    return parse_target(*variable, "KILN_ARCH");
  }
  try {
    return parse_target(device_arch(current_device()), "the device's architecture");
  } catch (const ToolkitError& error) {
    fail<ToolkitError>(
        "There is no target to compile for: give the arch option (--arch) or set KILN_ARCH, as in "
        "sm_90, since there is no device to ask.\n{}",
        error.what());
  }
}

void require_real(const Target& target) {
  if (target.is_virtual) {
    fail("{} is a virtual target and has no cubin; ask for {}, or for ptx", target.compute(),
         target.sm());
  }
}

}  // namespace kiln::detail
