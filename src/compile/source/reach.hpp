#pragma once

#include <string>
#include <vector>

#include "compile/source/survey.hpp"

namespace kiln::detail {

/// What device code may depend on.
struct Reach {
  std::vector<bool> is_reached;  ///< For each declaration.
  /// The names in those, but for the bodies of host functions and for the device libraries.
  std::vector<std::size_t> mentions;
};

/// Whether the type of a variable depends on its initializer.
bool needs_initializer(const Survey& survey, const Declaration& variable);

/// Follows names from all device code and assertions, and from `extra_names`. It knows no scopes or
/// overloads, so it errs towards too much.
Reach reach_from_device(const Survey& survey, const std::vector<std::string>& extra_names);

/// Follows names from the host code that `device` lacks, through the templates that it would
/// instantiate. Gives the tokens on the way.
std::vector<std::size_t> reach_from_host(const Survey& survey, const Reach& device);

}  // namespace kiln::detail
