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

/// From `option`, else `KILN_ARCH`, else the current device.
Target resolve_target(const std::string& option);

/// Throws unless machine code can be made for `target`.
void require_real(const Target& target);

}  // namespace kiln::detail
