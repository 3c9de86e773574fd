#include "stencil/transform/cut.hpp"

#include <algorithm>
#include <limits>

#include "stencil/ir/builder.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

class PartRewriter {
 public:
  PartRewriter(const ir::Program& original, const Cuts& cuts) : original_{original}, cuts_{cuts} {}

  ir::Program write() && {
    std::vector<Id> places;
    for (ir::Value value : original_.values) {
      std::ranges::transform(value.operands, value.operands.begin(),
                             [&](Id old) { return places[old]; });
      places.push_back(of_grid(std::move(value)));
    }
    // A masked term has no id in the old program, so it gets one after all of those.
    for (ir::Reduction& reduction : builder_.program.reductions) {
      for (Id& term : reduction.terms) {
        places.push_back(masked(places[term], reduction.op));
        term = places.size() - 1;
      }
    }
    return std::move(builder_).finish([&](Id old) { return places[old]; });
  }

 private:
  Id scalar(const std::string& name) {
    std::vector<ir::Scalar>& scalars = builder_.program.scalars;
    const std::size_t slot = ir::slot_of(scalars, name).value_or(scalars.size());
    if (slot == scalars.size()) {
      // Scalars are bound in the order of their places in the text.
      const Position last{std::numeric_limits<int>::max(), static_cast<int>(slot)};
      scalars.push_back({{name, last}, std::nullopt, true});
    }
    return builder_.add({.op = Op::scalar, .slot = slot});
  }

  Id of_grid(ir::Value value) {
    const auto axis = static_cast<std::size_t>(value.whole);
    if ((value.op != Op::index && value.op != Op::extent) || cuts_.at(axis) == AxisCut::none) {
      return builder_.add(std::move(value));
    }
    const PartScalars names{axis};
    if (value.op == Op::extent) {
      return scalar(names.extent);
    }
    const Id index = builder_.add(Op::add, {builder_.add(std::move(value)), scalar(names.origin)});
    if (cuts_.at(axis) == AxisCut::open) {
      return index;
    }
    const Id extent = scalar(names.extent);
    const Id zero = builder_.whole(0);
    const Id before =
        builder_.add(Op::select, {builder_.add(Op::less, {index, zero}), extent, zero});
    const Id after =
        builder_.add(Op::select, {builder_.add(Op::less, {index, extent}), zero, extent});
    return builder_.add(Op::subtract, {builder_.add(Op::add, {index, before}), after});
  }

  /// `term` in the cells that the part owns, and the reduction's identity elsewhere.
  Id masked(Id term, Op reduction) {
    const Id identity =
        reduction == Op::add
            ? builder_.whole(0)
            : builder_.add(Op::divide,
                           {builder_.number(reduction == Op::min ? 1 : -1), builder_.number(0)});
    for (std::size_t axis = 0; axis < original_.rank; ++axis) {
      if (cuts_.at(axis) != AxisCut::none) {
        const PartScalars names{axis};
        const Id index = builder_.add({.op = Op::index, .whole = static_cast<std::int64_t>(axis)});
        const Id has_begun = builder_.add(Op::greater_equal, {index, scalar(names.own_begin)});
        const Id goes_on = builder_.add(Op::less, {index, scalar(names.own_end)});
        term = builder_.add(Op::select,
                            {builder_.add(Op::logical_and, {has_begun, goes_on}), term, identity});
      }
    }
    return term;
  }

  const ir::Program& original_;
  const Cuts& cuts_;
  ir::Builder builder_{original_};
};

/// How many cells before and after a cell of the results a value is needed, along one axis.
struct NeededRange {
  static constexpr int none = -(1 << 29);

  void take(const NeededRange& other) {
    before = std::max(before, other.before);
    after = std::max(after, other.after);
  }
  NeededRange grown(int by_before, int by_after) const {
    return {before + by_before, after + by_after};
  }

  int before = none;
  int after = none;
};

}  // namespace

PartScalars::PartScalars(std::size_t axis)
    : origin{fmt::format("origin.{}", axis)},
      extent{fmt::format("extent.{}", axis)},
      own_begin{fmt::format("own_begin.{}", axis)},
      own_end{fmt::format("own_end.{}", axis)} {}

ir::Program for_part(const ir::Program& program, const Cuts& cuts) {
  return PartRewriter{program, cuts}.write();
}

std::set<Boundary> rules_met(const ir::Program& program, std::size_t axis) {
  std::set<Boundary> rules;
  for (const ir::Value& value : program.values) {
    if (const int offset = value.offset.at(axis); offset != 0) {
      rules.insert(ir::side_of(program.rule_of(value.operands[0]).at(axis), offset));
    }
  }
  return rules;
}

int reach_of_step(const ir::Program& program, const Margins& margins, std::size_t axis,
                  const std::vector<bool>& are_floating) {
  // A point between cells has corners on both sides.
  const auto spread = [&](std::optional<std::size_t> points) {
    return points && are_floating[*points] ? 1 : 0;
  };
  // A part's box stays clear of its ends by the margins, and nothing is written outside it.
  NeededRange reach{margins.low.at(axis), margins.high.at(axis)};
  const auto in_box = [&](const NeededRange& need) {
    reach.take(need.grown(margins.low.at(axis), margins.high.at(axis)));
  };
  std::vector<NeededRange> needs(program.values.size());
  for (const Id result : program.results()) {
    needs[result] = {spread(program[result].points), spread(program[result].points)};
  }
  for (Id id = needs.size(); id-- > 0;) {
    const ir::Value& value = program[id];
    reach.take(needs[id]);
    if (value.is_scatter()) {
      const NeededRange at_points = needs[id].grown(spread(value.slot), spread(value.slot));
      needs[value.operands[1]].take(at_points);
      in_box(at_points);
    } else if (value.op == Op::update) {
      in_box(needs[id]);
    }
    // A rule that folds can reflect a read to the other side of the cell.
    const int offset = value.offset.at(axis);
    const bool turns = offset != 0 && ir::folds(program.rule_of(value.operands[0]).at(axis));
    for (const Id operand : value.operands) {
      needs[operand].take(turns ? needs[id].grown(std::abs(offset), std::abs(offset))
                                : needs[id].grown(-offset, offset));
    }
  }
  return std::max(reach.before, reach.after);
}

}  // namespace kiln::detail
