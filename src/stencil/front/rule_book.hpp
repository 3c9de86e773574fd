#pragma once

#include "stencil/front/names.hpp"

namespace kiln::detail {

/// The boundary rule of each name, from a stencil's options.
class RuleBook {
 public:
  /// Fills in `program.rules`, whose rank must be known. Throws `ArgumentError`.
  RuleBook(const StencilOptions& options, const Names& names, ir::Program& program);

  /// Both give a place in `Program::rules`.
  std::size_t of(const std::string& name) const;
  std::size_t of(const Function& function, const std::string& name);

  /// Adds a warning for each rule of a function's name that no temporary has asked for.
  void warn_of_idle(std::set<std::string>& warnings) const;

 private:
  std::map<std::string, std::size_t> by_name_;
  std::set<std::string> asked_;
  std::string file_;
  const Names& names_;
};

}  // namespace kiln::detail
