#include "stencil/front/names.hpp"

#include <algorithm>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

std::string_view noun_for(NameKind kind) {
  return std::to_array<std::string_view>(
             {"field", "scalar", "temporary", "reduction", "series", "set of points"})
      .at(static_cast<std::size_t>(kind));
}

// A kernel's arguments must fit 4 KB.
constexpr std::size_t max_fields = 32;
constexpr std::size_t max_scalars = 128;
constexpr std::size_t max_reductions = 16;
constexpr std::size_t max_series = 32;
constexpr std::size_t max_point_sets = 16;

std::string built_in_names() {
  std::vector<std::string> names;
  for (const ir::Operation& row : ir::operations()) {
    if (row.spelling == "()") {
      names.emplace_back(row.name);
    }
  }
  std::ranges::sort(names);
  return join(names, " ");
}

// NOLINTBEGIN(misc-no-recursion): `CallChain` bounds the depth.
class Resolver {
 public:
  Resolver(const Syntax& syntax, ir::Program& program) : syntax_{syntax}, program_{program} {}

  Names resolve() && {
    std::ranges::for_each(syntax_.functions, [&](const Function& each) { define(each); });
    for (const Statement& statement : syntax_.statements) {
      for (const Node& target : statement.targets) {
        note_target(target, statement.assignment);
      }
      visit(statement.right, nullptr);
    }
    std::vector<const Node*> used = uses_;
    std::vector<const Node*> used_points = uses_of_points_;
    std::ranges::for_each(syntax_.functions, [&](const Function& each) { visit_body(each); });
    std::ranges::sort(used, {}, &Node::position);
    std::ranges::for_each(used, [&](const Node* node) { declare(*node); });
    std::ranges::sort(used_points, {}, &Node::position);
    std::ranges::for_each(used_points, [&](const Node* node) { declare_points(*node); });
    return std::move(names_);
  }

 private:
  struct FirstAssignment {
    NameKind kind;
    Position position;
  };

  void define(const Function& function) {
    if (const auto [other, fresh] = names_.functions.emplace(function.name, &function); !fresh) {
      chain_.fail(function.position, "the function {} is already defined on line {}", function.name,
                  other->second->position.line);
    }
    std::map<std::string, Position>& locals = names_.locals[&function];
    for (const Node& parameter : function.parameters) {
      if (!locals.emplace(parameter.text, parameter.position).second) {
        chain_.fail(parameter.position, "{} has two parameters named {}", function.name,
                    parameter.text);
      }
    }
    for (const Statement& statement : function.statements) {
      for (const Node& target : statement.targets) {
        locals.emplace(target.text, target.position);
      }
    }
  }

  /// A name's first assignment decides its kind.
  void note_target(const Node& target, std::string_view assignment) {
    const bool is_field = target.is_indexed();
    const bool reduces = assignment == "+=" || assignment.starts_with('m');
    NameKind kind = is_field                             ? NameKind::field
                    : target.kind == Node::Kind::at_step ? NameKind::series
                    : reduces                            ? NameKind::reduction
                                                         : NameKind::temporary;
    const FirstAssignment first =
        assigned_.try_emplace(target.text, FirstAssignment{kind, target.position}).first->second;
    kind = kind == NameKind::reduction && assignment == "+=" && first.kind == NameKind::temporary
               ? first.kind
               : kind;
    if (kind != first.kind) {
      chain_.fail(target.position, "{} is a {} here but a {} on line {}{}", target.text,
                  noun_for(kind), noun_for(first.kind), first.position.line,
                  (is_field || first.kind == NameKind::field) && kind != NameKind::series &&
                          first.kind != NameKind::series
                      ? "; a field is written with offsets of zero, and a temporary without"
                      : "");
    }
    if (kind == NameKind::series && reduces) {
      reduced_series_.insert(target.text);
    }
    uses_.push_back(&target);
    if (target.kind == Node::Kind::at_points) {
      uses_of_points_.push_back(&target);
    }
  }

  bool is_local(const Function* scope, const std::string& name) const {
    return scope != nullptr && names_.locals.at(scope).contains(name);
  }

  void note_offsets(const Function* scope, const std::string& name) {
    with_offsets_[is_local(scope, name) ? scope : nullptr].insert(name);
  }

  void visit(const Expressions& expressions, const Function* scope) {
    for (std::size_t index = expressions.first_node; index <= expressions.values.back(); ++index) {
      const Node& node = syntax_.nodes[index];
      if (node.is_indexed()) {
        note_offsets(scope, node.text);
      }
      if (is_local(scope, node.kind == Node::Kind::at_step ? node.text : node.points)) {
        chain_.fail(node.position,
                    "a series or a set of points cannot be a function's own name; use the text's");
      }
      if (node.kind == Node::Kind::call) {
        visit_call(node, scope);
      } else if (node.is_reference() && !is_local(scope, node.text)) {
        uses_.push_back(&node);
      }
      if (node.kind == Node::Kind::at_points) {
        uses_of_points_.push_back(&node);
      }
    }
  }

  void visit_body(const Function& function) {
    if (visited_.contains(&function)) {
      return;
    }
    for (const Statement& statement : function.statements) {
      for (const Node& target : statement.targets) {
        if (target.kind != Node::Kind::name || statement.assignment.starts_with('m')) {
          chain_.fail(
              target.position,
              "{} cannot write a field or reduce; give the value as its result, and assign that",
              function.name);
        }
      }
      visit(statement.right, &function);
    }
    visit(function.result, &function);
    visited_.insert(&function);
  }

  void visit_call(const Node& call, const Function* scope) {
    const auto found = names_.functions.find(call.text);
    if (found == names_.functions.end()) {
      check_built_in(call);
      return;
    }
    const Function& function = *found->second;
    check_count(call, function.parameters.size());
    chain_.enter(call);
    visit_body(function);
    chain_.leave();
    for (std::size_t place = 0; place < call.operands.size(); ++place) {
      const Node& argument = syntax_.nodes[call.operands[place]];
      if (argument.kind == Node::Kind::name &&
          with_offsets_[&function].contains(function.parameters[place].text)) {
        note_offsets(scope, argument.text);
      }
    }
  }

  void check_built_in(const Node& call) const {
    const std::optional<ir::Op> op = ir::find_function(call.text);
    if (!op) {
      std::string own;
      std::ranges::for_each(names_.functions, [&](const auto& each) { own += each.first + " "; });
      chain_.fail(call.position,
                  "there is no function {}; a field has its offsets in square brackets, and the "
                  "functions are {}{}",
                  call.text, own, built_in_names());
    }
    const bool takes_any_count = op == ir::Op::min || op == ir::Op::max;
    check_count(call, takes_any_count ? std::max<std::size_t>(call.operands.size(), 1)
                                      : ir::operation(*op).operands);
  }

  void check_count(const Node& call, std::size_t count) const {
    if (call.operands.size() != count) {
      chain_.fail(call.position, "{} takes {} argument{}, but has {}", call.text, count,
                  count == 1 ? "" : "s", call.operands.size());
    }
  }

  template <class Symbol>
  std::size_t add_to(std::vector<Symbol>& symbols, const Node& node, NameKind kind,
                     std::size_t limit) const {
    if (symbols.size() == limit) {
      chain_.fail(node.position, "{} is one {} more than the limit of {}", node.text,
                  noun_for(kind), limit);
    }
    static_cast<ir::Symbol&>(symbols.emplace_back()) = {node.text, node.position};
    return symbols.size() - 1;
  }

  void declare(const Node& node) {
    if (!names_.globals.contains(node.text)) {
      const auto found = assigned_.find(node.text);
      const auto [kind, position] =
          found != assigned_.end()
              ? found->second
              : FirstAssignment{node.kind == Node::Kind::at_step             ? NameKind::series
                                : with_offsets_[nullptr].contains(node.text) ? NameKind::field
                                                                             : NameKind::scalar,
                                node.position};
      names_.globals.emplace(node.text, Names::Declaration{kind, add_symbol(node, kind), position});
    }
    const Names::Declaration& declaration = names_.globals.at(node.text);
    if ((declaration.kind == NameKind::series) != (node.kind == Node::Kind::at_step)) {
      chain_.fail(node.position,
                  "{} is {} series here, but is a {} on line {}; a series always has [step()]",
                  node.text, declaration.kind == NameKind::series ? "no" : "a",
                  noun_for(declaration.kind), declaration.position.line);
    }
  }

  std::size_t add_symbol(const Node& node, NameKind kind) {
    switch (kind) {
      case NameKind::field: return add_to(program_.fields, node, kind, max_fields);
      case NameKind::scalar: return add_to(program_.scalars, node, kind, max_scalars);
      case NameKind::reduction: return add_to(program_.reductions, node, kind, max_reductions);
      case NameKind::points: return add_to(program_.points, node, kind, max_point_sets);
      case NameKind::temporary: return 0;
      case NameKind::series: break;
    }
    const std::size_t slot = add_to(program_.series, node, kind, max_series);
    program_.series[slot].is_written = assigned_.contains(node.text);
    if (reduced_series_.contains(node.text)) {
      const std::size_t reduction = add_symbol(node, NameKind::reduction);
      program_.reductions[reduction].series = slot;
    }
    return slot;
  }

  void declare_points(const Node& use) {
    const Node name{Node::Kind::name, use.points_position, use.points};
    const auto found = names_.globals.find(name.text);
    if (found == names_.globals.end()) {
      names_.globals.emplace(
          name.text,
          Names::Declaration{NameKind::points, add_symbol(name, NameKind::points), name.position});
    } else if (found->second.kind != NameKind::points) {
      chain_.fail(name.position,
                  "{} is a set of points here but a {} on line {}; an offset is a whole number",
                  name.text, noun_for(found->second.kind), found->second.position.line);
    }
  }

  const Syntax& syntax_;
  ir::Program& program_;
  CallChain chain_{program_.file};
  Names names_;
  std::map<std::string, FirstAssignment> assigned_;
  std::set<std::string> reduced_series_;
  std::vector<const Node*> uses_;  ///< Of names that are not a function's own.
  std::vector<const Node*> uses_of_points_;
  std::set<const Function*> visited_;
  /// The names that are used with offsets, by function; the globals are under null.
  std::map<const Function*, std::set<std::string>> with_offsets_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

void CallChain::enter(const Node& call) {
  if (std::ranges::count(calls_, call.text, &Node::text) > 0) {
    fail(call.position, "{} calls itself, but there is no recursion", call.text);
  }
  if (calls_.size() == max_call_depth) {
    fail(call.position, "calls nest more than {} deep, which is the limit", max_call_depth);
  }
  calls_.push_back(&call);
}

std::string CallChain::describe() const {
  std::string text;
  for (const Node* call : calls_) {
    text.insert(0, fmt::format("\n  in {}, called at {}:{}:{}", call->text, file_,
                               call->position.line, call->position.column));
  }
  return text;
}

Names resolve_names(const Syntax& syntax, ir::Program& program) {
  return Resolver{syntax, program}.resolve();
}

}  // namespace kiln::detail
