#pragma once

#include <functional>

#include "stencil/front/syntax.hpp"

namespace kiln::detail {

/// A term of a sum in the syntax tree.
struct Term {
  std::size_t node;
  bool is_subtracted;
};

/// The terms of a sum that the manual lets a sweep add in the order of memory: twelve or more, each
/// a field, alone or times a number or a name. Empty if the node at `index` is anything else.
std::vector<Term> long_sum_at(const Syntax& syntax, std::size_t index,
                              const std::function<bool(std::size_t node)>& is_field);

}  // namespace kiln::detail
