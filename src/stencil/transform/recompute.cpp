#include "stencil/transform/recompute.hpp"

#include <algorithm>
#include <map>

#include "stencil/ir/builder.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Offset;
using ir::Op;

constexpr std::size_t max_recomputed_values = 500'000;
/// No choice tells costs above this apart, so the search for one ends there.
constexpr std::size_t max_counted_values = 200;

/// The cost of reading the neighbours in one more array, in multiply-adds.
constexpr double further_array_cost = 5;

/// The offset from the cell at which a copy of a value is computed.
struct Shift {
  Offset by{};
  std::array<bool, 3> wraps{};  ///< Whether an index that leaves the grid comes back into it.

  auto operator<=>(const Shift&) const = default;
};

/// The part of an offset by which a temporary is recomputed. It is read at the rest.
using ShiftChoice = std::function<Offset(Id temporary, const Offset& offset)>;

/// Makes a shifted copy of each value for each offset at which it is recomputed. It first finds
/// those offsets, going from the results back, and then makes the copies.
class Recomputer {
 public:
  Recomputer(const ir::Program& program, ShiftChoice choose_shift)
      : program_{program}, choose_shift_{std::move(choose_shift)} {}

  ir::Program run() && {
    for (const Id result : program_.results()) {
      copies_[result].emplace(Shift{}, 0);
    }
    std::size_t count = 0;
    for (Id id = copies_.size(); id-- > 0;) {
      for (const auto& [shift, copy] : copies_[id]) {
        for (const Id operand : program_[id].operands) {
          copies_[operand].emplace(split(id, shift, operand).first, 0);
        }
      }
      if (count += copies_[id].size(); count > max_recomputed_values) {
        refuse(fmt::format("takes more than {} terms", max_recomputed_values));
      }
    }
    for (Id id = 0; id < copies_.size(); ++id) {
      for (auto& [shift, copy] : copies_[id]) {
        copy = make(id, shift);
      }
    }
    return std::move(builder_).finish([&](Id old) { return copies_[old].at({}); });
  }

 private:
  [[noreturn]] void refuse(const std::string& cause) const {
    fail(
        "{}: recomputing its temporaries {}, which is the limit. One is recomputed if it is placed "
        "so, or if it is needed beyond the grid under ghost; give it another rule",
        program_.file, cause);
  }

  /// The shift at which an operand is worked out, and the offset at which that is then read.
  std::pair<Shift, Offset> split(Id user, const Shift& shift, Id operand) const {
    const ir::Value& value = program_[operand];
    if (!value.is_array()) {
      return {value.varies ? shift : Shift{}, {}};
    }
    Offset rest{};
    std::ranges::transform(shift.by, program_[user].offset, rest.begin(), std::plus{});
    Shift own{value.op == Op::temporary ? choose_shift_(operand, rest) : Offset{}};
    for (std::size_t axis = 0; axis < rest.size(); ++axis) {
      if (std::abs(rest[axis]) > ir::max_reach) {
        refuse(fmt::format("reaches further than {} cells", ir::max_reach));
      }
      rest[axis] -= own.by[axis];
      own.wraps[axis] = own.by[axis] != 0 && ir::side_of(program_.rule_of(operand)[axis],
                                                         own.by[axis]) == Boundary::wrap;
    }
    return {own, rest};
  }

  Id make(Id id, const Shift& shift) {
    ir::Value value = program_[id];
    for (Id& operand : value.operands) {
      const auto [own, rest] = split(id, shift, operand);
      operand = builder_.read(copies_[operand].at(own), rest);
    }
    if (value.op == Op::read) {
      return value.operands[0];
    }
    const auto axis = static_cast<std::size_t>(value.whole);
    if (value.op != Op::index || shift.by[axis] == 0) {
      return builder_.add(std::move(value));
    }
    const Id moved = builder_.add(Op::add, {builder_.add(value), builder_.whole(shift.by[axis])});
    return shift.wraps[axis]
               ? builder_.add(Op::modulo,
                              {moved, builder_.add({.op = Op::extent, .whole = value.whole})})
               : moved;
  }

  const ir::Program& program_;
  ShiftChoice choose_shift_;
  ir::Builder builder_{program_};
  std::vector<std::map<Shift, Id>> copies_{program_.values.size()};
};

/// By value: the axes along which it repeats with the grid, if its indices are taken to wrap.
std::vector<std::array<bool, 3>> periodic_axes(const ir::Program& program,
                                               const Geometry& geometry) {
  std::vector<std::array<bool, 3>> periodic;
  for (const ir::Value& value : program.values) {
    std::array<bool, 3> own{true, true, true};
    for (std::size_t axis = 0; axis < program.rank; ++axis) {
      own[axis] = std::ranges::all_of(value.operands, [&](Id operand) {
        const ir::Value& part = program[operand];
        return !part.is_array() ? periodic[operand][axis]
                                : ir::wraps(program.rules[part.rule][axis]) &&
                                      (part.op == Op::temporary ||
                                       geometry.shapes[part.slot][axis] == geometry.grid[axis]);
      });
    }
    periodic.push_back(own);
  }
  return periodic;
}

/// The multiply-adds for one cell of a temporary. `costs` has those of the earlier temporaries that
/// are recomputed.
double cost_of(const ir::Program& program, Id temporary, const std::vector<double>& costs) {
  std::size_t count = 0;
  double cost = 0;
  std::set<Id> arrays;
  const auto stops = [&](Id id) {
    return ++count > max_counted_values || program[id].is_array() || program[id].op == Op::read ||
           !program[id].varies;
  };
  for (const Id id : needed_by(program, program[temporary].operands, stops)) {
    const ir::Value& value = program[id];
    const Id source = value.op == Op::read ? value.operands[0] : id;
    cost += value.varies ? ir::operation(value.op).cost + costs[source] : 0;
    if (program[source].is_array() && costs[source] == 0 && arrays.insert(source).second) {
      cost += arrays.size() > 1 ? further_array_cost : 0;
    }
  }
  return count > max_counted_values ? std::max<double>(cost, max_counted_values) : cost;
}

}  // namespace

ir::Program recompute_beyond_edges(const ir::Program& program, const Geometry& geometry) {
  const std::vector<Box> regions = needed_regions(program, geometry);
  return Recomputer{program,
                    [&](Id temporary, const Offset& offset) {
                      const Box& region = regions[temporary];
                      Offset part{};
                      for (std::size_t axis = 0; !is_empty(region) && axis < program.rank; ++axis) {
                        const bool leaves_grid = offset[axis] < 0
                                                     ? region.begin[axis] < 0
                                                     : region.end[axis] > geometry.grid[axis];
                        part[axis] = leaves_grid ? offset[axis] : 0;
                      }
                      return part;
                    }}
      .run();
}

ir::Program recompute(const ir::Program& program, const Geometry& geometry,
                      const RecomputeChoice& chooses) {
  const std::vector<std::array<bool, 3>> periodic = periodic_axes(program, geometry);
  const auto is_exact = [&](Id temporary, const Offset& offset) {
    for (std::size_t axis = 0; axis < program.rank; ++axis) {
      const AxisBoundary& rule = program.rule_of(temporary)[axis];
      if (offset[axis] != 0 && ir::side_of(rule, offset[axis]) != Boundary::ghost &&
          !(ir::wraps(rule) && periodic[temporary][axis])) {
        return false;
      }
    }
    return true;
  };

  std::vector<std::set<Offset>> offsets(program.values.size());
  for (const ir::Value& value : program.values) {
    for (const Id operand : value.operands) {
      if (program[operand].op == Op::temporary) {
        offsets[operand].insert(value.offset);
      }
    }
  }
  // Recomputed temporaries that read each other add up their offsets.
  std::vector<int> reach(program.values.size());
  std::vector<double> costs(program.values.size());
  std::vector<bool> is_chosen(program.values.size());
  for (Id id = 0; id < program.values.size(); ++id) {
    const ir::Value& value = program[id];
    for (const Id operand : value.operands) {
      const int step = std::max(std::ranges::max(value.offset), -std::ranges::min(value.offset));
      reach[id] = std::max(
          reach[id],
          step + (program[operand].is_array() && !is_chosen[operand] ? 0 : reach[operand]));
    }
    const auto can_recompute = [&](const Offset& offset) {
      return is_exact(id, offset) &&
             reach[id] + std::max(std::ranges::max(offset), -std::ranges::min(offset)) <=
                 ir::max_reach;
    };
    if (value.op == Op::temporary && std::ranges::all_of(offsets[id], can_recompute)) {
      const double cost = cost_of(program, id, costs);
      is_chosen[id] = chooses(value, cost, static_cast<int>(offsets[id].size()));
      costs[id] = is_chosen[id] ? std::max(cost, 1.0) : 0;
    }
  }
  return Recomputer{program,
                    [&](Id temporary, const Offset& offset) {
                      return is_chosen[temporary] && is_exact(temporary, offset) ? offset
                                                                                 : Offset{};
                    }}
      .run();
}

}  // namespace kiln::detail
