#include "stencil/emit_cell.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "stencil/weighted_sums.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Role = Symbol::Role;

/// How a value is held. Indices, integer fields and whole numbers stay exact, and so do scalars
/// among them, for as long as they meet no division, function or floating field.
enum class Kind : std::uint8_t { whole, scalar, real };

std::string_view type_name(Kind kind) {
  return std::to_array<std::string_view>(
      {"long long", "double", "Real"})[static_cast<std::size_t>(kind)];
}

struct Value {
  std::string code;
  Kind kind;
  std::optional<std::int64_t> constant{};
};

Value whole_number(std::int64_t number) {
  return {fmt::format(fmt::runtime(number < 0 ? "({}LL)" : "{}LL"), number), Kind::whole, number};
}

std::string as(Kind kind, const Value& value) {
  if (value.kind == kind) {
    return value.code;
  }
  return fmt::format("{}({})", type_name(kind),
                     value.constant ? std::to_string(*value.constant) : value.code);
}

class CellEmitter {
 public:
  CellEmitter(const Analysis& analysis, const Plan& plan, const CellDialect& dialect,
              bool has_constant_boundary)
      : analysis_{analysis},
        plan_{plan},
        dialect_{dialect},
        has_constant_boundary_{has_constant_boundary} {}

  std::vector<std::string> emit() && {
    const Syntax syntax = with_sums_in_memory_order(analysis_, plan_);
    for (const Statement& statement : syntax.statements) {
      if (!dialect_.reduces() && analysis_.find(statement.target.text)->role == Role::reduction) {
        values_.resize(statement.value + 1);
        continue;
      }
      lines_.push_back(fmt::format("// line {}", statement.target.position.line));
      for (std::size_t index = statement.first_node; index <= statement.value; ++index) {
        Value value = evaluate(syntax.nodes[index]);
        values_.push_back(value.code.size() > 70 ? define(nullptr, value) : std::move(value));
      }
      assign(statement, values_.back());
    }
    for (const Symbol* field : analysis_.all(Role::field)) {
      for (const int component : field->written) {
        lines_.push_back(fmt::format("{}[at] = {};", results_name(*field, component),
                                     known_.at({field, component, {}}).code));
      }
    }
    return std::move(lines_);
  }

 private:
  using Key = std::tuple<const Symbol*, int, std::array<int, 3>>;

  Key key_of(const Node& node) const {
    return {analysis_.find(node.text), node.component.value_or(0), offsets_of(node, plan_)};
  }

  Value define(const Symbol* symbol, const Value& value) {
    const std::string ending = fmt::format("v{}", ++definitions_);
    Value named{symbol != nullptr ? identifier(*symbol, ending) : ending, value.kind,
                value.constant};
    lines_.push_back(
        fmt::format("const {} {} = {};", type_name(value.kind), named.code, value.code));
    return named;
  }

  void assign(const Statement& statement, Value value) {
    const Symbol& symbol = *analysis_.find(statement.target.text);
    if (symbol.role == Role::reduction) {
      const Value term = define(&symbol, value);
      const Kind kind = symbol.reduction == "+=" ? Kind::scalar : Kind::real;
      lines_.push_back(fmt::format("{0} = tile.covers(cell) ? {1}::combine({0}, {2}) : {0};",
                                   identifier(symbol, "total"), identifier(symbol, "operator"),
                                   as(kind, term)));
      return;
    }
    if (symbol.role == Role::field) {
      const std::string earlier =
          statement.assignment == "+=" ? read_field(statement.target).code + " + " : "";
      value = {earlier + as(Kind::real, value), Kind::real};
    }
    known_.insert_or_assign(key_of(statement.target), define(&symbol, value));
  }

  Value evaluate(const Node& node) {
    switch (node.kind) {
      case Node::Kind::number:
        return node.whole ? whole_number(*node.whole)
                          : Value{fmt::format("Real({:#})", node.number), Kind::real};
      case Node::Kind::name: {
        const Symbol& symbol = *analysis_.find(node.text);
        return symbol.role == Role::scalar
                   ? Value{"arguments." + identifier(symbol, "scalar"), Kind::scalar}
                   : known_.at(key_of(node));
      }
      case Node::Kind::field: return read_field(node);
      case Node::Kind::call: return call(node);
      case Node::Kind::operation: break;
    }
    return node.operands.size() == 2 ? binary(node) : other_operation(node);
  }

  Value read_field(const Node& node) {
    const Key key = key_of(node);
    if (!known_.contains(key)) {
      const auto& [symbol, component, offsets] = key;
      const Plan::Field& field = plan_.fields[symbol->slot];
      const bool may_be_constant = has_constant_boundary_ && offsets != std::array<int, 3>{};
      const Kind kind =
          field.kind == TypeKind::floating || may_be_constant ? Kind::real : Kind::whole;
      known_.emplace(
          key, define(symbol, {dialect_.read(*symbol, component, offsets, type_name(kind)), kind}));
    }
    return known_.at(key);
  }

  const Value& operand(const Node& node, std::size_t index) const {
    return values_[node.operands[index]];
  }

  Value call(const Node& node) const {
    const std::string& name = node.text;
    if (name == "index" || name == "extent") {
      const auto own = static_cast<std::size_t>(operand(node, 0).constant.value_or(0));
      const auto axis =
          static_cast<std::size_t>(std::ranges::find(plan_.axes, own) - plan_.axes.begin());
      return {name == "index" ? dialect_.index(axis) : dialect_.extent(axis), Kind::whole};
    }
    if (name == "pow") {
      return power(operand(node, 0), operand(node, 1));
    }
    const bool keeps_kind = name == "abs" || name == "min" || name == "max";
    Kind kind = keeps_kind ? Kind::whole : Kind::real;
    for (const std::size_t index : node.operands) {
      kind = std::max(kind, values_[index].kind);
    }
    std::vector<std::string> arguments;
    std::ranges::transform(node.operands, std::back_inserter(arguments),
                           [&](std::size_t index) { return as(kind, values_[index]); });
    const std::string code = fmt::format("{}{}({})",
                                         !keeps_kind           ? ""
                                         : kind == Kind::whole ? "ll"
                                                               : "f",
                                         name, join(arguments, ", "));
    return name.starts_with("is") ? Value{"(" + code + " ? 1LL : 0LL)", Kind::whole}
                                  : Value{code, kind};
  }

  static Value power(const Value& base, const Value& exponent) {
    const std::int64_t count = exponent.constant.value_or(1000);
    std::int64_t product = 1;
    bool fits = base.constant && count >= 0 && count < 64;
    for (std::int64_t step = 0; fits && step < count; ++step) {
      fits = !__builtin_mul_overflow(product, base.constant.value_or(0), &product);
    }
    if (fits && product != std::numeric_limits<std::int64_t>::min()) {
      return whole_number(product);
    }
    if (std::abs(count) > 16) {
      return {fmt::format("pow({}, {})", as(Kind::real, base), as(Kind::real, exponent)),
              Kind::real};
    }
    const Kind kind = count >= 0 && count <= 2 && !base.constant ? base.kind : Kind::real;
    return {fmt::format("power<{}>({})", count, as(kind, base)), kind};
  }

  Value binary(const Node& node) const {
    const std::string& symbol = node.text;
    const Value& left = operand(node, 0);
    const Value& right = operand(node, 1);
    if (symbol == "**") {
      return power(left, right);
    }
    if (symbol == "&&" || symbol == "||") {
      return {fmt::format("({} != 0 {} {} != 0 ? 1LL : 0LL)", left.code, symbol, right.code),
              Kind::whole};
    }
    Kind kind = symbol == "/" ? Kind::real : std::max(left.kind, right.kind);
    if (left.constant && right.constant && contains("+-*", symbol)) {
      std::int64_t result = 0;
      const bool overflows =
          symbol == "*"
              ? __builtin_mul_overflow(*left.constant, *right.constant, &result)
              : __builtin_add_overflow(*left.constant,
                                       symbol == "+" ? *right.constant : -*right.constant, &result);
      if (!overflows && result != std::numeric_limits<std::int64_t>::min()) {
        return whole_number(result);
      }
      kind = Kind::real;
    }
    if (symbol == "%") {
      return {fmt::format("modulo({}, {})", as(kind, left), as(kind, right)), kind};
    }
    const std::string code = fmt::format("{} {} {}", as(kind, left), symbol, as(kind, right));
    return contains("+-*/", symbol) ? Value{"(" + code + ")", kind}
                                    : Value{"(" + code + " ? 1LL : 0LL)", Kind::whole};
  }

  Value other_operation(const Node& node) const {
    const Value& first = operand(node, 0);
    if (node.text == "-") {
      return first.constant ? whole_number(-*first.constant)
                            : Value{"(-" + first.code + ")", first.kind};
    }
    if (node.text == "!") {
      return {"(" + first.code + " == 0 ? 1LL : 0LL)", Kind::whole};
    }
    const Kind kind = std::max(operand(node, 1).kind, operand(node, 2).kind);
    return {fmt::format("({} != 0 ? {} : {})", first.code, as(kind, operand(node, 1)),
                        as(kind, operand(node, 2))),
            kind};
  }

  const Analysis& analysis_;
  const Plan& plan_;
  const CellDialect& dialect_;
  bool has_constant_boundary_;
  std::vector<Value> values_;   ///< By node.
  std::map<Key, Value> known_;  ///< The latest value of each temporary and cell.
  std::vector<std::string> lines_;
  int definitions_ = 0;
};

}  // namespace

std::string identifier(const Symbol& symbol, std::string_view ending) {
  std::string name;
  for (const char c : symbol.name) {
    name += static_cast<unsigned char>(c) < 0x80
                ? std::string{c}
                : fmt::format("x{:02x}", static_cast<unsigned char>(c));
  }
  return fmt::format("{}_{}{}", name, ending,
                     name == symbol.name ? "" : fmt::format("x{}", symbol.slot));
}

std::string results_name(const Symbol& field, int component) {
  return identifier(field, field.components > 0 ? fmt::format("results{}", component) : "results");
}

std::vector<std::string> emit_cell(const Analysis& analysis, const Plan& plan,
                                   std::span<const AxisBoundary> boundaries,
                                   const CellDialect& dialect) {
  const bool has_constant = std::ranges::any_of(boundaries, [](const AxisBoundary& rule) {
    return rule.low == Boundary::constant || rule.high == Boundary::constant;
  });
  return CellEmitter{analysis, plan, dialect, has_constant}.emit();
}

}  // namespace kiln::detail
