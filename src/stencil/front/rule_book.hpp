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
  std::size_t of(const Function& function, const std::string& name) const;

 private:
  std::map<std::string, std::size_t> by_name_;
  const Names& names_;
};

}  // namespace kiln::detail
