#include "stencil/front/lower.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <deque>

#include "stencil/front/boundary_rules.hpp"
#include "stencil/front/long_sums.hpp"
#include "stencil/front/points.hpp"
#include "stencil/front/subscripts.hpp"
#include "stencil/ir/builder.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// One assignment of a temporary, or one argument of a call.
struct Temporary {
  Id value;
  Id array;
  std::string name;
  /// As `Operand::fields`.
  std::uint64_t fields;
  bool is_read = false;
};

/// What a subexpression stands for: values, a temporary or a field. A bare name that is passed to a
/// function stays a temporary or a field, so that the function can read it at offsets.
struct Operand {
  std::vector<Id> values{};  ///< One, or a call's several. Empty for a bare name.
  Temporary* temporary = nullptr;
  std::optional<std::size_t> field{};
  std::optional<int> component{};
  std::uint64_t fields = 0;  ///< A bit for each field that this statement has read to make it.
  bool is_of_field = false;  ///< Whether it is a field, at any offset.
};

/// The text, or one call of a function.
struct Scope {
  const Function* function = nullptr;
  std::map<std::string, Operand> names{};
};

// NOLINTBEGIN(misc-no-recursion): `CallChain` bounds the depth.
class Lowering {
 public:
  Lowering(const Syntax& syntax, const Names& names, BoundaryRules& rules,
           const ir::Program& declared)
      : syntax_{syntax}, names_{names}, rules_{rules}, builder_{declared} {}

  Lowered lower() && {
    Scope text;
    for (const Statement& statement : syntax_.statements) {
      note_written(statement);
      assign(statement, text);
    }
    for (const auto& [key, version] : versions_) {
      if (builder_[version].op == Op::update) {
        program_.stores.push_back({key.first, key.second, version});
      }
    }
    if (program_.stores.empty() && program_.reductions.empty() && program_.rows.empty()) {
      chain_.fail(syntax_.statements.back().targets[0].position,
                  "no field is written and nothing is reduced; a field is written with offsets of "
                  "zero, as in {}[{}] = ...",
                  syntax_.statements.back().targets[0].text,
                  fmt::join(std::vector<int>(program_.rank), ","));
    }
    for (const Temporary& temporary : temporaries_) {
      if (!temporary.is_read && !builder_[temporary.array].points) {
        program_.unused.push_back(temporary.array);
      }
    }
    return {.program = std::move(builder_).finish(std::identity{}),
            .temporaries = {},
            .intermediates = std::move(intermediates_),
            .warnings = std::move(warnings_),
            .first_written = first_written_};
  }

 private:
  /// The operands that the nodes of an `Expressions` have been lowered to so far, by node.
  struct NodeOperands {
    std::size_t first;
    std::vector<Operand> operands{};

    const Operand& operator[](std::size_t node) const { return operands[node - first]; }
  };

  void note_written(const Statement& statement) {
    written_ = 0;
    for (const Node& target : statement.targets) {
      if (target.kind == Node::Kind::neighbour) {
        written_ |= std::uint64_t{1} << names_.globals.at(target.text).slot;
        if (subscripts_.offset_of(target) != ir::Offset{}) {
          chain_.fail(target.position,
                      "{} can be written only at offset zero; shift what is read instead",
                      target.text);
        }
        if (statement.assignment.starts_with('m')) {
          chain_.fail(target.position, "{} reduces to a bare name, but {} is a field",
                      statement.assignment, target.text);
        }
        subscripts_.check_component(names_.globals.at(target.text).slot, target.component, target);
      }
    }
  }

  void assign(const Statement& statement, Scope& scope) {
    const Operand right = evaluate(statement.right, scope);
    if (const std::size_t count = statement.targets.size(); right.values.size() != count) {
      chain_.fail(statement.targets[0].position,
                  "{} name{} assigned here, but the right side gives {} value{}", count,
                  count == 1 ? " is" : "s are", right.values.size(),
                  right.values.size() == 1 ? "" : "s");
    }
    for (std::size_t place = 0; const Node& target : statement.targets) {
      Id value = right.values[place++];
      const NameKind kind =
          scope.function != nullptr ? NameKind::temporary : names_.globals.at(target.text).kind;
      if (kind != NameKind::temporary && target.kind != Node::Kind::neighbour) {
        if (target.kind == Node::Kind::at_points) {
          scatter(target, statement.assignment, value);
        } else {
          reduce_or_write_row(target, statement.assignment, value);
        }
        continue;
      }
      std::uint64_t fields = right.fields;
      if (statement.assignment != "=") {
        const Operand old = look_up(target, scope);
        const Op op = ir::find_operator(statement.assignment.substr(0, 1), 2).value_or(Op::add);
        value = builder_.add(op, {value_of(old, target), value});
        fields |= old.fields;
      }
      if (kind == NameKind::field) {
        points_.require_no_points(target, value);
        write(target, value);
      } else {
        scope.names[target.text] =
            make_temporary(target, scope, value, scope.function != nullptr ? fields : 0);
      }
    }
  }

  void write(const Node& target, Id value) {
    const std::size_t slot = names_.globals.at(target.text).slot;
    const int component = target.component.value_or(0);
    program_.fields[slot].written.insert(component);
    first_written_ = first_written_.value_or(slot);
    const Id old = version_of(slot, component);
    versions_[{slot, component}] = builder_.add({.op = Op::update,
                                                 .operands = {value, old},
                                                 .slot = slot,
                                                 .component = component,
                                                 .rule = program_.fields[slot].rule,
                                                 .name = target.text,
                                                 .line = target.position.line,
                                                 .position = target.position});
  }

  void scatter(const Node& target, const std::string& assignment, Id amount) {
    const Id old = value_of(
        {.field = names_.globals.at(target.text).slot, .component = target.component}, target);
    write(target, points_.scatter(target, assignment, old, amount));
  }

  /// Assigns to a reduction or a series.
  void reduce_or_write_row(const Node& target, const std::string& assignment, Id term) {
    const std::optional<std::size_t> slot = ir::slot_of(program_.reductions, target.text);
    if (!slot || target.component || (assignment != "+=" && !assignment.starts_with('m'))) {
      points_.write_row(target, assignment, term);
      return;
    }
    points_.require_no_points(target, term);
    ir::Reduction& reduction = program_.reductions[*slot];
    const Op op = assignment == "+=" ? Op::add : assignment == "min=" ? Op::min : Op::max;
    if (!reduction.terms.empty() && reduction.op != op) {
      chain_.fail(target.position, "{} is reduced with {} here but {}= on line {}", target.text,
                  assignment, reduction.op == Op::add ? "+" : ir::operation(reduction.op).name,
                  reduction.position.line);
    }
    reduction.op = op;
    reduction.terms.push_back(term);
  }

  Operand make_temporary(const Node& name, const Scope& scope, Id value, std::uint64_t fields) {
    const bool is_local = scope.function != nullptr;
    const Id array = builder_[value].points
                         ? value
                         : builder_.add({.op = Op::temporary,
                                         .operands = {value},
                                         .rule = is_local ? rules_.of(*scope.function, name.text)
                                                          : rules_.of(name.text),
                                         .name = name.text,
                                         .line = name.position.line});
    return {
        .temporary = &temporaries_.emplace_back(Temporary{
            value, array, is_local ? scope.function->name + "." + name.text : name.text, fields}),
        .fields = fields};
  }

  Id version_of(std::size_t slot, int component) {
    const auto found = versions_.find({slot, component});
    return found != versions_.end() ? found->second
                                    : builder_.add({.op = Op::field,
                                                    .slot = slot,
                                                    .component = component,
                                                    .rule = program_.fields[slot].rule});
  }

  /// Lowers a list of expressions, and returns all their values in one operand.
  Operand evaluate(const Expressions& expressions, Scope& scope) {
    NodeOperands done{expressions.first_node};
    for (std::size_t index = done.first; index <= expressions.values.back(); ++index) {
      if (++expanded_ > max_expanded_nodes) {
        chain_.fail(syntax_.nodes[index].position,
                    "with its functions expanded, the text has more than {} terms and operators, "
                    "which is the limit",
                    max_expanded_nodes);
      }
      done.operands.push_back(evaluate(index, done, scope));
    }
    if (const Operand& only = done[expressions.values[0]];
        expressions.values.size() == 1 && only.values.size() > 1) {
      return only;
    }
    return values_of(expressions.values, done);
  }

  Operand values_of(const std::vector<std::size_t>& nodes, const NodeOperands& done) {
    Operand all;
    for (const std::size_t node : nodes) {
      all.values.push_back(value_of(done[node], syntax_.nodes[node]));
      all.fields |= done[node].fields;
    }
    return all;
  }

  Operand evaluate(std::size_t index, const NodeOperands& done, Scope& scope) {
    const Node& node = syntax_.nodes[index];
    if (node.kind == Node::Kind::number) {
      const Id number = node.whole ? builder_.whole(*node.whole) : builder_.number(node.number);
      return {{node.is_imaginary ? builder_.add(Op::imaginary, {number}) : number}};
    }
    if (node.kind == Node::Kind::at_step) {
      return {{points_.read_row(node)}};
    }
    if (node.is_reference()) {
      return read(node, scope);
    }
    if (const auto found = names_.functions.find(node.text); found != names_.functions.end()) {
      return call(*found->second, node, done);
    }
    Operand result = values_of(node.operands, done);
    std::vector<Id> terms;
    for (const Term& term :
         long_sum_at(syntax_, index, [&](std::size_t at) { return done[at].is_of_field; })) {
      const Id value = value_of(done[term.node], syntax_.nodes[term.node]);
      terms.push_back(term.is_subtracted ? builder_.add(Op::negate, {value}) : value);
    }
    result.values = {terms.empty() ? apply(node, result.values) : builder_.add(Op::sum, terms)};
    return result;
  }

  /// Lowers an operator, or a call of a built-in function.
  Id apply(const Node& node, const std::vector<Id>& operands) {
    const Op op = (node.kind == Node::Kind::call ? ir::find_function(node.text)
                                                 : ir::find_operator(node.text, operands.size()))
                      .value_or(Op::pow);
    if (op == Op::index || op == Op::extent) {
      const ir::Value& axis = builder_[operands[0]];
      if (axis.op != Op::whole || static_cast<std::size_t>(axis.whole) >= program_.rank) {
        chain_.fail(node.position, "{} takes an axis, written as a number from 0 to {}", node.text,
                    program_.rank - 1);
      }
      return builder_.add({.op = op, .whole = axis.whole});
    }
    if (op != Op::min && op != Op::max) {
      return builder_.add({.op = op, .operands = operands, .position = node.position});
    }
    Id extreme = operands[0];
    for (const Id operand : std::span{operands}.subspan(1)) {
      extreme = builder_.add({.op = op, .operands = {extreme, operand}, .position = node.position});
    }
    return extreme;
  }

  Operand call(const Function& function, const Node& node, const NodeOperands& done) {
    Scope scope{&function};
    for (std::size_t place = 0; const Node& parameter : function.parameters) {
      const std::size_t index = node.operands[place++];
      const Operand& argument = done[index];
      scope.names[parameter.text] =
          argument.values.empty()
              ? argument
              : make_temporary(parameter, scope, value_of(argument, syntax_.nodes[index]),
                               argument.fields);
    }
    chain_.enter(node);
    for (const Statement& statement : function.statements) {
      assign(statement, scope);
    }
    Operand result = evaluate(function.result, scope);
    warn_of_unread(function, scope);
    chain_.leave();
    return result;
  }

  /// Warns of a function's temporary that is never read, as happens when a line that was meant to
  /// continue a statement has become the function's value.
  void warn_of_unread(const Function& function, const Scope& scope) {
    for (const Statement& statement : function.statements) {
      const Node& target = statement.targets[0];
      if (statement.targets.size() == 1 && !scope.names.at(target.text).temporary->is_read) {
        warnings_.insert(
            fmt::format("{}:{}:{}: {} never reads {}; a statement goes on only past a line that "
                        "ends in an operator",
                        program_.file, target.position.line, target.position.column, function.name,
                        target.text));
      }
    }
  }

  Operand look_up(const Node& node, const Scope& scope) {
    const auto own = scope.names.find(node.text);
    Operand found = own != scope.names.end() ? own->second : look_up_global(node, scope);
    if (node.component && (!found.field || found.component)) {
      chain_.fail(node.position, "{} has no components: it is {}", node.text,
                  found.field ? "one already" : "a temporary");
    }
    found.component = node.component ? node.component : found.component;
    return found;
  }

  Operand look_up_global(const Node& node, const Scope& scope) {
    const bool is_local =
        scope.function != nullptr && names_.locals.at(scope.function).contains(node.text);
    const auto [kind, slot, position] =
        is_local ? Names::Declaration{NameKind::temporary, 0,
                                      names_.locals.at(scope.function).at(node.text)}
                 : names_.globals.at(node.text);
    if (kind == NameKind::field) {
      return {.field = slot, .fields = std::uint64_t{1} << slot, .is_of_field = true};
    }
    if (kind == NameKind::scalar) {
      return {{builder_.add({.op = Op::scalar, .slot = slot})}};
    }
    if (kind == NameKind::temporary && scope.function != nullptr && !is_local) {
      chain_.fail(node.position,
                  "{} is a temporary of line {}, but a function sees only fields and scalars; pass "
                  "it as an argument",
                  node.text, position.line);
    }
    chain_.fail(node.position, "{} {} on line {}{}", node.text,
                kind == NameKind::reduction
                    ? "is a reduction, which has no value until the step is over; it is made"
                    : "is read before it is assigned",
                position.line,
                is_local ? "; a body has no reductions"
                : node.kind == Node::Kind::neighbour
                    ? ". To update a field, write it with offsets of zero"
                    : "");
  }

  Operand read(const Node& node, const Scope& scope) {
    Operand found = look_up(node, scope);
    const ir::Offset offset = subscripts_.offset_of(node);
    if (node.kind == Node::Kind::at_points) {
      if (!found.field) {
        chain_.fail(node.position, "only a field can be read at points, and {} is a temporary",
                    node.text);
      }
      return {{points_.gather(node, value_of(found, node))}};
    }
    if (offset == ir::Offset{}) {
      return found;
    }
    if (found.temporary != nullptr && builder_[found.temporary->array].points) {
      chain_.fail(node.position, "{} has a value for each point, so it takes no offsets",
                  node.text);
    }
    if (const std::uint64_t own = found.fields & written_; own != 0) {
      chain_.fail(node.position,
                  "this statement writes {}, so it cannot read its neighbours; use a temporary: "
                  "assign the value to a name first, and write the field from that",
                  program_.fields[static_cast<std::size_t>(std::countr_zero(own))].name);
    }
    const Id array =
        found.temporary != nullptr ? as_intermediate(*found.temporary) : value_of(found, node);
    return {.values = {builder_.read(array, offset)},
            .fields = found.fields,
            .is_of_field = found.is_of_field};
  }

  /// Marks a temporary as an intermediate, under a name that no other has, and returns its array.
  Id as_intermediate(Temporary& temporary) {
    temporary.is_read = true;
    if (is_intermediate_.insert(temporary.array).second) {
      const int count = ++name_counts_[temporary.name];
      program_.values[temporary.array].name = intermediates_.emplace_back(
          count == 1 ? temporary.name : fmt::format("{}.{}", temporary.name, count));
    }
    return temporary.array;
  }

  Id value_of(const Operand& operand, const Node& node) {
    if (operand.field) {
      subscripts_.check_component(*operand.field, operand.component, node);
      return version_of(*operand.field, operand.component.value_or(0));
    }
    if (Temporary* const temporary = operand.temporary) {
      temporary->is_read = true;
      // A number stays a number, so that it can be an exponent or an axis.
      return builder_[temporary->value].varies || builder_[temporary->array].rule != 0
                 ? temporary->array
                 : temporary->value;
    }
    if (operand.values.size() > 1) {
      chain_.fail(node.position,
                  "{} gives {} values where one is wanted; take them as in x, y = {}(...)",
                  node.text, operand.values.size(), node.text);
    }
    return operand.values[0];
  }

  const Syntax& syntax_;
  const Names& names_;
  BoundaryRules& rules_;
  ir::Builder builder_;
  ir::Program& program_ = builder_.program;
  CallChain chain_{program_.file};
  Subscripts subscripts_{syntax_, chain_, program_};
  PointLowering points_{names_, chain_, builder_};
  std::uint64_t written_ = 0;  ///< A bit for each field that the statement writes.
  std::size_t expanded_ = 0;
  std::map<std::pair<std::size_t, int>, Id> versions_;  ///< The latest of each written component.
  std::deque<Temporary> temporaries_;
  std::vector<std::string> intermediates_;
  std::set<std::string> warnings_{syntax_.warnings.begin(), syntax_.warnings.end()};
  std::optional<std::size_t> first_written_;
  std::set<Id> is_intermediate_;
  std::map<std::string, int> name_counts_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

Lowered lower_text(std::string_view text, const StencilOptions& options) {
  constexpr std::string_view no_field =
      "there is no field; a statement looks like next[0] = u[-1] + u[1]";
  constexpr std::string_view no_rank =
      "nothing has offsets, so the count of axes is not known; add a line such as here = u[0,0]";
  const Syntax syntax = parse_stencil(text, options.name);
  ir::Program program{options.name};
  const Names names = resolve_names(syntax, program);
  const Node* const first = first_with_offsets(syntax);
  if (first == nullptr || syntax.statements.empty()) {
    fail_at(options.name, {}, "{}", program.points.empty() ? no_field : no_rank);
  }
  program.rank = first->offsets.size();
  if (program.rank > 3) {
    fail_at(options.name, first->position,
            "{} has {} offsets, but the limit is 3; a component goes after them, as in f[0,0](3)",
            first->text, program.rank);
  }
  BoundaryRules rules{options, names, program};
  for (ir::Field& field : program.fields) {
    field.rule = rules.of(field.name);
  }
  Lowered lowered = Lowering{syntax, names, rules, program}.lower();
  if (program.fields.empty()) {
    fail_at(options.name, {}, "{}", no_field);
  }
  for (const auto& [name, declaration] : names.globals) {
    if (declaration.kind == NameKind::temporary) {
      lowered.temporaries.emplace(name, declaration.position);
    }
  }
  note_uses_of_series(lowered.program);
  rules.warn_of_unused(lowered.warnings);
  return lowered;
}

}  // namespace kiln::detail
