#pragma once

#include <cstdlib>
#include <optional>
#include <string>

namespace kiln::detail {

/// The value of an environment variable. An empty one counts as unset.
inline std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? std::optional<std::string>{value} : std::nullopt;
}

}  // namespace kiln::detail
