#pragma once

#include <string>
#include <vector>

#include "compile/source/classified_program.hpp"

namespace kiln::detail {

/// The declarations that device code may depend on.
struct Reachability {
  std::vector<bool> is_reached;  ///< For each declaration.
  /// The indices of the names in the reached declarations, but for the bodies of host functions and
  /// for the device libraries.
  std::vector<std::size_t> mentions;
};

/// Whether the type of a variable depends on its initializer.
bool needs_initializer(const ClassifiedProgram& program, const Declaration& variable);

/// Follows names from all device code and assertions, and from `extra_names`. It knows no scopes or
/// overloads, so it errs towards too much.
Reachability reach_from_device(const ClassifiedProgram& program,
                               const std::vector<std::string>& extra_names);

/// Follows names from the host code that `device` lacks, through the templates that it would
/// instantiate. Returns the indices of the tokens on the way.
std::vector<std::size_t> reach_from_host(const ClassifiedProgram& program,
                                         const Reachability& device);

}  // namespace kiln::detail
