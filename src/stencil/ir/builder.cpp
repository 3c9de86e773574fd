#include "stencil/ir/builder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace kiln::detail::ir {
namespace {

constexpr std::int64_t max_small_exponent = 16;

bool is_equal(const Value& left, const Value& right) {
  const auto rest = [](const Value& value) {
    return std::tuple{value.op,        std::bit_cast<std::uint64_t>(value.number),
                      value.whole,     value.slot,
                      value.component, value.rule,
                      value.offset,    value.element};
  };
  return left.operands == right.operands && rest(left) == rest(right);
}

std::size_t hash_of(const Value& value) {
  auto hash = static_cast<std::size_t>(value.op);
  const auto mix = [&](auto part) { hash = (hash * 1'000'003) ^ static_cast<std::size_t>(part); };
  std::ranges::for_each(value.operands, mix);
  std::ranges::for_each(value.offset, mix);
  mix(std::hash<double>{}(value.number));
  mix(value.whole);
  mix(value.slot);
  mix(value.component);
  return hash;
}

ValueType widest_of(const Program& program, std::span<const Id> operands) {
  ValueType type = ValueType::whole;
  for (const Id operand : operands) {
    type = std::max(type, program[operand].type);
  }
  return type;
}

/// Whether an operation's result is 0 or 1.
bool gives_truth_value(Op op) {
  const Typing typing = operation(op).typing;
  return typing == Typing::comparison || typing == Typing::test || typing == Typing::logical;
}

double bound_of(const Element& element) {
  return element.kind == TypeKind::boolean ? 1
                                           : std::ldexp(1.0, 8 * static_cast<int>(element.size));
}

/// An upper bound on the magnitude of a whole value. Infinity if none is known.
double bound_of(const Program& program, const Value& value) {
  const auto of = [&](std::size_t place) { return program[value.operands[place]].bound; };
  if (gives_truth_value(value.op)) {
    return 1;
  }
  switch (value.op) {
    case Op::whole: return std::abs(static_cast<double>(value.whole));
    case Op::field: return bound_of(program.fields[value.slot].element);
    case Op::series: return bound_of(program.series[value.slot].element);
    case Op::scatter:
    case Op::scatter_add:
    case Op::convert: return bound_of(value.element);
    case Op::temporary:
    case Op::read:
    case Op::negate:
    case Op::abs: return of(0);
    case Op::add:
    case Op::subtract: return of(0) + of(1);
    case Op::multiply: return std::max(of(0), 1.0) * std::max(of(1), 1.0);
    case Op::modulo:
    case Op::low_bits: return of(1);
    case Op::update:
    case Op::min:
    case Op::max: return std::max(of(0), of(1));
    case Op::select: return std::max(of(1), of(2));
    default: return std::numeric_limits<double>::infinity();
  }
}

std::optional<std::size_t> points_of(const Program& program, const Value& value) {
  if (value.op == Op::gather) {
    return value.slot;
  }
  const auto found = std::ranges::find_if(
      value.operands, [&](Id operand) { return program[operand].points.has_value(); });
  return found == value.operands.end() || value.is_scatter() ? std::nullopt
                                                             : program[*found].points;
}

bool may_meet_constant(const Rule& rule, const Offset& offset) {
  for (std::size_t axis = 0; axis < rule.size(); ++axis) {
    if (offset[axis] != 0 && side_of(rule[axis], offset[axis]) == Boundary::constant) {
      return true;
    }
  }
  return false;
}

/// Whether `number` is a power of two whose reciprocal is exact, even in a float.
bool is_power_of_two(double number) {
  int exponent = 0;
  return std::abs(std::frexp(number, &exponent)) == 0.5 && std::abs(exponent) < 126;
}

}  // namespace

ValueType working_type(const Program& program, const Value& value) {
  const Typing typing = operation(value.op).typing;
  if (typing == Typing::real || typing == Typing::test) {
    return ValueType::real;
  }
  if (value.op == Op::power) {
    const Value& base = program[value.operands[0]];
    const std::int64_t exponent = program[value.operands[1]].whole;
    return exponent >= 0 && exponent <= 2 && base.op != Op::whole ? base.type : ValueType::real;
  }
  return widest_of(program, std::span{value.operands}.subspan(value.op == Op::select ? 1 : 0));
}

ValueType result_type(const Program& program, const Value& value) {
  switch (value.op) {
    case Op::number: return ValueType::real;
    case Op::scalar:
      return program.scalars[value.slot].is_whole ? ValueType::whole : ValueType::scalar;
    case Op::field: return program.fields[value.slot].type;
    case Op::series: return program.series[value.slot].type;
    case Op::gather:  // It may be a fraction, or NaN.
      return std::max(program[value.operands[0]].type, ValueType::scalar);
    case Op::scatter:
    case Op::scatter_add:
    case Op::convert: return value.element.type();
    case Op::read:
      return may_meet_constant(program.rule_of(value.operands[0]), value.offset)
                 ? ValueType::real
                 : program[value.operands[0]].type;
    default: break;
  }
  return gives_truth_value(value.op) ? ValueType::whole : working_type(program, value);
}

ValueType summing_type(const Program& program, const Value& scatter) {
  const bool is_exact = scatter.element.is_whole() &&
                        program.points[scatter.slot].element.is_whole() &&
                        program[scatter.operands[1]].type <= ValueType::wide;
  return is_exact ? ValueType::wide : std::max(scatter.type, ValueType::scalar);
}

Builder::Builder(const Program& like)
    : program{like.file,       like.rank, like.is_double, like.rules,  like.fields, like.scalars,
              like.reductions, {},        like.stores,    like.unused, like.series, like.points,
              like.rows} {}

// NOLINTBEGIN(misc-no-recursion): a simplification is two deep at most.

Id Builder::add(Value value) {
  if (const std::optional<Id> simpler = simplify(value)) {
    name(*simpler, value.name, value.line);
    return *simpler;
  }
  const std::size_t hash = hash_of(value);
  for (auto [each, end] = by_hash_.equal_range(hash); each != end; ++each) {
    if (is_equal(program[each->second], value)) {
      name(each->second, value.name, value.line);
      return each->second;
    }
  }
  value.type = result_type(program, value);
  value.bound = bound_of(program, value);
  value.varies =
      value.is_array() || value.op == Op::index ||
      std::ranges::any_of(value.operands, [&](Id operand) { return program[operand].varies; });
  value.points = points_of(program, value);
  by_hash_.emplace(hash, program.values.size());
  program.values.push_back(std::move(value));
  return program.values.size() - 1;
}

std::optional<Id> Builder::simplify(const Value& value) {
  if (value.operands.empty()) {
    return std::nullopt;
  }
  const Id left = value.operands.front();
  const Id right = value.operands.back();
  const bool by_whole = program[right].op == Op::whole;
  switch (value.op) {
    case Op::read: return value.offset == Offset{} ? std::optional{left} : std::nullopt;
    case Op::negate: return by_whole ? std::optional{whole(-program[left].whole)} : std::nullopt;
    case Op::add:
    case Op::subtract:
    case Op::multiply: return fold_whole(value.op, left, right);
    case Op::pow: return by_whole ? simplify_power(left, right) : std::nullopt;
    case Op::divide: {
      const double divisor =
          by_whole ? static_cast<double>(program[right].whole) : program[right].number;
      return is_power_of_two(divisor)
                 ? std::optional{add(Op::multiply, {left, number(1 / divisor)})}
                 : std::nullopt;
    }
    case Op::modulo:
      return by_whole && program[left].type <= ValueType::wide && program[right].whole > 0 &&
                     std::has_single_bit(static_cast<std::uint64_t>(program[right].whole))
                 ? std::optional{add(Op::low_bits, {left, right})}
                 : std::nullopt;
    case Op::to_real:
      return program[left].type == ValueType::real ? std::optional{left} : std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Id> Builder::fold_whole(Op op, Id left, Id right) {
  if (program[left].op != Op::whole || program[right].op != Op::whole) {
    return std::nullopt;
  }
  const std::int64_t first = program[left].whole;
  const std::int64_t second = program[right].whole;
  std::int64_t result = 0;
  const bool overflows =
      op == Op::multiply ? __builtin_mul_overflow(first, second, &result)
                         : __builtin_add_overflow(first, op == Op::add ? second : -second, &result);
  return !overflows && result != std::numeric_limits<std::int64_t>::min()
             ? whole(result)
             : add(op, {add(Op::to_real, {left}), right});
}

std::optional<Id> Builder::simplify_power(Id base, Id exponent) {
  const std::int64_t count = program[exponent].whole;
  std::int64_t product = 1;
  bool fits = program[base].op == Op::whole && count >= 0 && count < 64;
  for (std::int64_t step = 0; fits && step < count; ++step) {
    fits = !__builtin_mul_overflow(product, program[base].whole, &product);
  }
  if (fits && product != std::numeric_limits<std::int64_t>::min()) {
    return whole(product);
  }
  return std::abs(count) <= max_small_exponent ? std::optional{add(Op::power, {base, exponent})}
                                               : std::nullopt;
}

// NOLINTEND(misc-no-recursion)

void Builder::name(Id id, const std::string& name, int line) {
  if (Value& value = program.values[id];
      value.name.empty() && !value.is_array() && !value.operands.empty()) {
    value.name = name;
    value.line = line;
  }
}

Program Builder::finish(const std::function<Id(Id)>& moved) && {
  const auto move_results = [&](const auto& to) {
    for (Store& store : program.stores) {
      store.value = to(store.value);
    }
    for (Reduction& reduction : program.reductions) {
      std::ranges::transform(reduction.terms, reduction.terms.begin(), to);
    }
    std::ranges::transform(program.unused, program.unused.begin(), to);
    for (Row& row : program.rows) {
      row.value = to(row.value);
    }
  };
  move_results(moved);
  std::vector<Id> places(program.values.size());
  std::vector<Value> live;
  for (const Id id : needed_by(program, program.results(), [](Id) { return false; })) {
    places[id] = live.size();
    Value& value = live.emplace_back(std::move(program.values[id]));
    std::ranges::transform(value.operands, value.operands.begin(),
                           [&](Id old) { return places[old]; });
  }
  program.values = std::move(live);
  move_results([&](Id old) { return places[old]; });
  return std::move(program);
}

Program rewrite(const Program& program, const Rewrite& each) {
  Builder builder{program};
  std::vector<Id> places;
  for (Value value : program.values) {
    std::ranges::transform(value.operands, value.operands.begin(),
                           [&](Id old) { return places[old]; });
    places.push_back(each(builder, std::move(value), places.size()));
  }
  return std::move(builder).finish([&](Id old) { return places[old]; });
}

}  // namespace kiln::detail::ir
