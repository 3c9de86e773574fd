#include "stencil/weighted_sums.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

constexpr std::size_t min_terms = 12;

bool is_operation(const Node& node, std::string_view symbol, std::size_t operands) {
  return node.kind == Node::Kind::operation && node.text == symbol &&
         node.operands.size() == operands;
}

bool is_sum(const Node& node) { return is_operation(node, "+", 2) || is_operation(node, "-", 2); }

class Sorter {
 public:
  Sorter(const Analysis& analysis, const Plan& plan)
      : analysis_{analysis}, plan_{plan}, old_{analysis.syntax.nodes} {}

  Syntax sort() && {
    std::vector<bool> is_inner(old_.size());
    std::vector<std::vector<Term>> sums(old_.size());
    for (std::size_t index = old_.size(); index-- > 0;) {
      if (is_sum(old_[index])) {
        sums[index] = is_inner[index] ? std::vector<Term>{} : sorted_terms(index);
        is_inner[old_[index].operands[0]] = true;
      }
    }
    std::vector<bool> is_replaced(old_.size());
    for (std::size_t index = old_.size(); index-- > 0;) {
      for (const std::size_t operand : old_[index].operands) {
        is_replaced[operand] = is_replaced[index] || !sums[index].empty();
      }
    }
    for (Statement statement : analysis_.syntax.statements) {
      const std::size_t first = std::exchange(statement.first_node, syntax_.nodes.size());
      for (std::size_t index = first; index <= statement.value; ++index) {
        if (!is_replaced[index]) {
          places_[index] = sums[index].empty() ? copy(index) : add_up(sums[index]);
        }
      }
      statement.value = syntax_.nodes.size() - 1;
      syntax_.statements.push_back(std::move(statement));
    }
    return std::move(syntax_);
  }

 private:
  struct Term {
    std::size_t node;
    bool is_subtracted;
    std::array<int, 3> place{};  ///< The offsets of its field, from z to x.
  };

  const Node& without_sign(std::size_t index) const {
    return is_operation(old_[index], "-", 1) ? old_[old_[index].operands[0]] : old_[index];
  }

  /// Null unless the node is a floating field, alone or times a number or a name.
  const Node* weighted_field(std::size_t index) const {
    const Node* field = &without_sign(index);
    if (is_operation(*field, "*", 2)) {
      const Node* weight = &without_sign(field->operands[0]);
      field = &without_sign(field->operands[1]);
      if (weight->kind == Node::Kind::field) {
        std::swap(weight, field);
      }
      if (weight->kind != Node::Kind::number && weight->kind != Node::Kind::name) {
        return nullptr;
      }
    }
    return field->kind == Node::Kind::field &&
                   plan_.fields[analysis_.find(field->text)->slot].kind == TypeKind::floating
               ? field
               : nullptr;
  }

  /// Empty unless this is a long weighted sum.
  std::vector<Term> sorted_terms(std::size_t index) const {
    std::vector<Term> terms;
    for (; is_sum(old_[index]); index = old_[index].operands[0]) {
      terms.push_back({old_[index].operands[1], old_[index].text == "-"});
    }
    terms.push_back({index, false});
    std::ranges::reverse(terms);
    for (Term& term : terms) {
      const Node* const field = weighted_field(term.node);
      if (field == nullptr || terms.size() < min_terms) {
        return {};
      }
      term.place = offsets_of(*field, plan_);
      std::ranges::reverse(term.place);
    }
    std::ranges::stable_sort(terms, {}, &Term::place);
    return terms;
  }

  std::size_t append(Node node) {
    syntax_.nodes.push_back(std::move(node));
    return syntax_.nodes.size() - 1;
  }

  /// Its operands have been copied already.
  std::size_t copy(std::size_t index) {
    Node node = old_[index];
    for (std::size_t& operand : node.operands) {
      operand = places_[operand];
    }
    return append(std::move(node));
  }

  std::size_t copy_term(
      std::size_t index) {  // NOLINT(misc-no-recursion): a term is 4 deep at most.
    for (const std::size_t operand : old_[index].operands) {
      places_[operand] = copy_term(operand);
    }
    return copy(index);
  }

  std::size_t add_up(const std::vector<Term>& terms) {
    std::vector<std::size_t> operands;
    for (const Term& term : terms) {
      operands.push_back(copy_term(term.node));
      if (operands.size() == 2 || term.is_subtracted) {
        operands = {append({Node::Kind::operation, old_[term.node].position,
                            term.is_subtracted ? "-" : "+", operands})};
      }
    }
    return operands[0];
  }

  const Analysis& analysis_;
  const Plan& plan_;
  const std::vector<Node>& old_;
  std::vector<std::size_t> places_ = std::vector<std::size_t>(old_.size());  ///< In `syntax_`.
  Syntax syntax_;
};

}  // namespace

Syntax with_sums_in_memory_order(const Analysis& analysis, const Plan& plan) {
  return Sorter{analysis, plan}.sort();
}

}  // namespace kiln::detail
