#include "stencil/loop/fusion.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr int max_fused_reach = 8;

bool is_operation(const Node& node, std::string_view symbols, std::size_t operands) {
  return node.kind == Node::Kind::operation && node.text.size() == 1 &&
         contains(symbols, node.text) && node.operands.size() == operands;
}

std::vector<const Statement*> statements_of_a_step(const Analysis& analysis) {
  std::vector<const Statement*> statements;
  for (const Statement& statement : analysis.syntax.statements) {
    if (analysis.find(statement.target.text)->role != Symbol::Role::reduction) {
      statements.push_back(&statement);
    }
  }
  return statements;
}

/// Adds the terms of a sum. False if one is no weighted neighbour of `field`.
bool add_terms(const Analysis& analysis, std::size_t index, const Symbol& field,
               std::vector<Fusion::Term>& terms) {
  const std::vector<Node>& nodes = analysis.syntax.nodes;
  for (bool is_first = false; !is_first; index = is_first ? index : nodes[index].operands[0]) {
    is_first = !is_operation(nodes[index], "+-", 2);
    bool is_subtracted = !is_first && nodes[index].text == "-";
    const auto unsigned_node = [&](std::size_t at) {
      is_subtracted ^= is_operation(nodes[at], "-", 1);
      return &nodes[is_operation(nodes[at], "-", 1) ? nodes[at].operands[0] : at];
    };
    const Node* read = unsigned_node(is_first ? index : nodes[index].operands[1]);
    const Node* weight = nullptr;
    if (const Node& product = *read; is_operation(product, "*", 2)) {
      weight = unsigned_node(product.operands[0]);
      read = unsigned_node(product.operands[1]);
      if (weight->kind == Node::Kind::field) {
        std::swap(weight, read);
      }
    }
    if (read->kind != Node::Kind::field || read->text != field.name ||
        (weight != nullptr && weight->kind != Node::Kind::number &&
         weight->kind != Node::Kind::name)) {
      return false;
    }
    terms.push_back({read, weight, is_subtracted});
  }
  std::ranges::reverse(terms);
  return true;
}

/// What depends on no cell is worked out once, and a product that is added costs nothing more.
double count_operations(const Analysis& analysis, const std::vector<const Statement*>& statements) {
  const std::vector<Node>& nodes = analysis.syntax.nodes;
  std::vector<bool> varies(nodes.size());
  double count = 0;
  for (const Statement* statement : statements) {
    for (std::size_t index = statement->first_node; index <= statement->value; ++index) {
      const Node& node = nodes[index];
      const auto is_varying = [&](std::size_t operand) { return bool{varies[operand]}; };
      const auto is_product = [&](std::size_t operand) {
        return varies[operand] && is_operation(nodes[operand], "*", 2);
      };
      varies[index] = node.kind == Node::Kind::field || node.text == "index" ||
                      (node.kind == Node::Kind::name &&
                       analysis.find(node.text)->role != Symbol::Role::scalar) ||
                      std::ranges::any_of(node.operands, is_varying);
      if (!varies[index] || node.operands.empty() ||
          (is_operation(node, "+-", 2) && std::ranges::any_of(node.operands, is_product))) {
        continue;
      }
      const bool is_cheap = node.text == "abs" || node.text == "min" || node.text == "max" ||
                            (node.text == "**" && nodes[node.operands[1]].whole);
      const bool is_dear =
          node.kind == Node::Kind::call || is_operation(node, "/%", 2) || node.text == "**";
      count += is_dear && !is_cheap ? 20 : 1;
    }
  }
  return std::max(count, 1.0);
}

std::string find_obstacle(const Fusion& fusion, const Roles& roles) {
  const std::size_t rank = fusion.analysis.rank;
  const Layout lead = layout_of(fusion.binding.fields[fusion.binding.lead], fusion.plan, rank);
  if (roles.has_accumulators) {
    return "a field outside the feed is updated in place";
  }
  for (const AnyArrayView& array : fusion.binding.fields) {
    if (const Layout own = layout_of(array, fusion.plan, rank);
        own.extent != lead.extent || own.stride != lead.stride) {
      return "the arrays differ in shape or strides";
    }
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const AxisBoundary& rule = fusion.boundaries[axis];
    const auto [before, after] = reach_along(fusion.analysis, axis);
    const std::int64_t extent = fusion.binding.fields[fusion.binding.lead].shape()[axis];
    if ((rule.low == Boundary::wrap) != (rule.high == Boundary::wrap)) {
      return "an axis wraps on one side only";
    }
    if (std::max(before, after) > max_fused_reach) {
      return fmt::format("the stencil reaches further than {} cells", max_fused_reach);
    }
    if (extent <= std::max(2 * std::max(before, after), 2) || extent >= 1 << 29) {
      return "an axis is shorter than the stencil is wide, or has 2^29 cells";
    }
  }
  return {};
}

}  // namespace

Fusion::Fusion(const Analysis& of, std::span<const AxisBoundary> rules, const Binding& bound,
               const Plan& sweep_plan, const Roles& roles)
    : analysis{of}, boundaries{rules}, binding{bound}, plan{sweep_plan} {
  const std::vector<const Symbol*> fields = analysis.all(Symbol::Role::field);
  std::ranges::copy_if(fields, std::back_inserter(fixed),
                       [](const Symbol* field) { return field->written.empty(); });
  for (const Roles::Chain& chain : roles.chains) {
    for (std::size_t place = 0; place < chain.states.size(); ++place) {
      const Symbol* const field = fields[chain.states[place]];
      const AnyArrayView& array = binding.fields[field->slot];
      std::erase(fixed, field);
      for (int component = 0;
           component < (field->components > 0 ? array.shape()[analysis.rank] : 1); ++component) {
        channels.push_back({field, component, fields[chain.value_of(place)], {}});
      }
    }
  }

  const std::vector<const Statement*> statements = statements_of_a_step(analysis);
  std::set<std::tuple<std::string, int, std::vector<int>>> distinct;
  for (const Statement* statement : statements) {
    for (std::size_t index = statement->first_node; index <= statement->value; ++index) {
      const Node& node = analysis.syntax.nodes[index];
      const auto channel = std::ranges::find_if(channels, [&](const Channel& each) {
        return each.field->name == node.text && each.component == node.component.value_or(0);
      });
      if (node.kind == Node::Kind::field && channel != channels.end()) {
        channel->reads.push_back(&node);
      } else if (node.kind == Node::Kind::field) {
        distinct.emplace(node.text, node.component.value_or(0), node.offsets);
      }
    }
  }
  fixed_reads = distinct.size();
  operations = count_operations(analysis, statements);
  if (channels.size() == 1 && statements.size() == 1 && statements[0]->assignment == "=" &&
      statements[0]->target.text == channels[0].value->name &&
      !add_terms(analysis, statements[0]->value, *channels[0].field, terms)) {
    terms.clear();
  }
  obstacle = find_obstacle(*this, roles);
}

}  // namespace kiln::detail
