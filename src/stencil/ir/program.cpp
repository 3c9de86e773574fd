#include "stencil/ir/program.hpp"

#include <algorithm>
#include <unordered_set>

namespace kiln::detail::ir {

Element element_of(const Type& type) {
  return is_complex(type) ? Element{TypeKind::floating, type.size / 2}
                          : Element{type.kind, type.size};
}

std::size_t Program::add_rule(const Rule& rule) {
  const auto index = static_cast<std::size_t>(std::ranges::find(rules, rule) - rules.begin());
  if (index == rules.size()) {
    rules.push_back(rule);
  }
  return index;
}

std::vector<Id> Program::results() const {
  std::vector<Id> all;
  std::ranges::transform(stores, std::back_inserter(all), &Store::value);
  for (const Reduction& reduction : reductions) {
    all.insert(all.end(), reduction.terms.begin(), reduction.terms.end());
  }
  all.insert(all.end(), unused.begin(), unused.end());
  std::ranges::transform(rows, std::back_inserter(all), &Row::value);
  return all;
}

bool Program::counts_steps() const {
  return !rows.empty() || std::ranges::any_of(reductions, [](const Reduction& each) {
    return each.series.has_value();
  }) || std::ranges::any_of(values, [](const Value& value) {
    return value.op == Op::step || value.op == Op::series;
  });
}

bool Program::uses_points() const {
  return std::ranges::any_of(
      values, [](const Value& value) { return value.op == Op::gather || value.is_scatter(); });
}

bool Program::has_stages() const {
  return std::ranges::any_of(values, [&](const Value& value) {
    return value.op == Op::read && values[value.operands[0]].op != Op::field;
  });
}

std::vector<bool> Program::read_at_offsets() const {
  std::vector<bool> is_read(values.size());
  for (const Value& value : values) {
    if (value.op == Op::read) {
      is_read[value.operands[0]] = true;
    }
  }
  return is_read;
}

bool folds(const AxisBoundary& axis) {
  return std::ranges::any_of(std::array{axis.low, axis.high}, [](Boundary side) {
    return side != Boundary::ghost && side != Boundary::wrap && side != Boundary::constant;
  });
}

std::int64_t image_of(std::int64_t index, std::int64_t extent, Boundary rule) {
  if (rule == Boundary::nearest) {
    return std::clamp<std::int64_t>(index, 0, extent - 1);
  }
  const bool repeats_edge = rule != Boundary::mirror;
  const std::int64_t period =
      rule == Boundary::wrap ? extent : 2 * (extent - (repeats_edge ? 0 : 1));
  const std::int64_t phase = period == 0 ? 0 : ((index % period) + period) % period;
  return phase < extent ? phase : period - phase - (repeats_edge ? 1 : 0);
}

std::vector<Id> needed_by(const Program& program, const std::vector<Id>& roots,
                          const std::function<bool(Id)>& stops) {
  std::unordered_set<Id> seen(roots.begin(), roots.end());
  std::vector<Id> found(seen.begin(), seen.end());
  for (std::size_t next = 0; next < found.size(); ++next) {
    if (const Id id = found[next]; !stops(id)) {
      std::ranges::copy_if(program[id].operands, std::back_inserter(found),
                           [&](Id operand) { return seen.insert(operand).second; });
    }
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace kiln::detail::ir
