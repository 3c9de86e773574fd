#pragma once

#include <compare>
#include <string>

namespace kiln::detail {

/// A GPU architecture to compile for.
struct Target {
  int number = 0;        ///< As in 90.
  std::string suffix{};  ///< "", "a" or "f".
  bool is_virtual = false;

  auto operator<=>(const Target&) const = default;

  std::string sm() const;
  std::string compute() const;
};

/// The target that `option` names, or else `KILN_ARCH`, or else that of the current device.
Target resolve_target(const std::string& option);

/// Throws unless machine code can be made for `target`.
void require_real(const Target& target);

}  // namespace kiln::detail
