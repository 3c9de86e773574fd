#include "stencil/front/long_sums.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

constexpr std::size_t min_terms = 12;

bool is_operation(const Node& node, std::string_view symbol, std::size_t operands) {
  return node.kind == Node::Kind::operation && node.text == symbol &&
         node.operands.size() == operands;
}

bool is_sum(const Node& node) { return is_operation(node, "+", 2) || is_operation(node, "-", 2); }

}  // namespace

std::vector<Term> long_sum_at(const Syntax& syntax, std::size_t index,
                              const std::function<bool(std::size_t)>& is_field) {
  const std::vector<Node>& nodes = syntax.nodes;
  if (nodes[index].is_partial_sum) {
    return {};
  }
  const auto without_sign = [&](std::size_t at) {
    return is_operation(nodes[at], "-", 1) ? nodes[at].operands[0] : at;
  };
  const auto is_weight = [&](std::size_t at) {
    return (nodes[at].kind == Node::Kind::number || nodes[at].kind == Node::Kind::name) &&
           !is_field(at);
  };
  const auto is_weighted_field = [&](const Term& term) {
    const Node& node = nodes[without_sign(term.node)];
    if (!is_operation(node, "*", 2)) {
      return is_field(without_sign(term.node));
    }
    const std::size_t left = without_sign(node.operands[0]);
    const std::size_t right = without_sign(node.operands[1]);
    return (is_weight(left) && is_field(right)) || (is_weight(right) && is_field(left));
  };
  std::vector<Term> terms;
  for (; is_sum(nodes[index]); index = nodes[index].operands[0]) {
    terms.push_back({nodes[index].operands[1], nodes[index].text == "-"});
  }
  terms.push_back({index, false});
  std::ranges::reverse(terms);
  return terms.size() >= min_terms && std::ranges::all_of(terms, is_weighted_field)
             ? terms
             : std::vector<Term>{};
}

}  // namespace kiln::detail
