#pragma once

#include "stencil/front/names.hpp"

namespace kiln::detail {

/// The boundary rule of each name, from a stencil's options.
class BoundaryRules {
 public:
  /// Fills in `program.rules`, whose rank must be known. Throws `ArgumentError`.
  BoundaryRules(const StencilOptions& options, const Names& names, ir::Program& program);

  /// The index in `Program::rules` of the rule of a global name, or of a function's local.
  std::size_t of(const std::string& name) const;
  std::size_t of(const Function& function, const std::string& name);

  /// Adds a warning for each rule that names a function's local, but that no temporary has taken.
  void warn_of_unused(std::set<std::string>& warnings) const;

 private:
  std::map<std::string, std::size_t> by_name_;
  std::set<std::string> used_;
  std::string file_;
  const Names& names_;
};

}  // namespace kiln::detail
