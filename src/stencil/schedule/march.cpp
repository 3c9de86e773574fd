#include "stencil/schedule/march.hpp"

#include <algorithm>
#include <map>

#include "stencil/transform/sums.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// The lag of a value that depends on no plane, such as a constant.
constexpr int no_lag = -1000;
/// To keep a plane for one more round costs about as much as this many operations on each cell.
constexpr double plane_cost = 3;

/// The cells that a read may need along x, y and z. Near an edge, a rule that folds takes an offset
/// to any other of no greater size.
std::array<Reach, 3> span_of_read(const ir::Rule& rule, const ir::Offset& offset,
                                  const Axes& axes) {
  std::array<Reach, 3> span;
  std::ranges::transform(axes, span.begin(), [&](std::size_t axis) {
    const int size = std::abs(offset[axis]);
    return ir::folds(rule[axis]) ? Reach{size, size} : Reach{-offset[axis], offset[axis]};
  });
  return span;
}

void note_read(March::Use& use, March::Queue& queue, const std::array<Reach, 3>& span, int age,
               int row_delay) {
  const bool is_along_x = span[0].before != 0;
  const bool is_along_y = span[1].before != 0;
  queue.ages = std::max(queue.ages, age + 1);
  use.x_ages |= is_along_x ? 1U << age : 0;
  use.y_ages |= is_along_y ? 1U << row_delay : 0;
  use.xy_ages |= is_along_x && is_along_y ? 1U << row_delay : 0;
  use.columns.widen(span[0]);
  queue.rows.widen(span[1]);
  queue.shared_ages |= use.y_ages;
}

void place_barriers(March& march) {
  std::vector<bool> is_fresh(march.queues.size(), true);
  for (March::Phase& phase : march.phases) {
    phase.needs_barrier = std::ranges::any_of(phase.uses, [&](const March::Use& use) {
      return is_fresh[use.queue] && (use.y_ages & 1) != 0;
    });
    if (phase.needs_barrier) {
      is_fresh.assign(is_fresh.size(), false);
    }
    std::ranges::for_each(phase.makes, [&](std::size_t queue) { is_fresh[queue] = true; });
  }
}

/// When a value can be made: the halo that it needs, which gives its lag, and the longest chain of
/// stages that leads to it.
struct Timing {
  std::array<Reach, 3> halo{{{no_lag, no_lag}, {no_lag, no_lag}, {no_lag, no_lag}}};
  int chain_length = 0;

  int lag() const { return halo[2].after; }
};

class Arranger {
 public:
  Arranger(const ir::Program& program, const MarchRoles& roles, const Axes& axes,
           const std::vector<bool>& is_stage)
      : program_{program}, roles_{roles}, is_stage_{is_stage}, march_{axes} {}

  March arrange() {
    std::ranges::for_each(roles_.inputs, [&](Id input) { add_queue(input, 0); });
    std::map<std::pair<int, int>, std::vector<Id>> stages;  // By chain length and lag.
    for (Id id = 0; id < program_.values.size(); ++id) {
      timings.push_back(time(id));
      if (is_stage_[id]) {
        stages[{timings[id].chain_length, timings[id].lag()}].push_back(id);
        add_queue(id, timings[id].lag());
      }
    }
    for (const auto& [key, values] : stages) {
      add_phase(key.second, values, true);
    }
    std::vector<Id> outputs = program_.results();
    for (const Id output : outputs) {
      for (std::size_t axis = 0; axis < 3; ++axis) {
        march_.halo[axis].widen(timings[output].halo[axis]);
      }
    }
    // A stage can lag behind an output that reads only its earlier planes.
    for (const March::Queue& queue : march_.queues) {
      march_.halo[2].after = std::max(march_.halo[2].after, queue.lag);
    }
    outputs.resize(outputs.size() - program_.rows.size());  // Point operations do the gathers.
    add_phase(march_.halo[2].after, outputs, false);
    place_barriers(march_);
    return march_;
  }

  std::vector<Timing> timings;

 private:
  void add_queue(Id value, int lag) {
    queue_of_.emplace(value, march_.queues.size());
    march_.queues.push_back({value, lag});
  }

  Timing time(Id id) const {
    const ir::Value& value = program_[id];
    Timing own;
    for (const Id operand : value.operands) {
      const std::array<Reach, 3> span =
          span_of_read(program_.rule_of(operand), value.offset, march_.axes);
      for (std::size_t axis = 0; axis < 3; ++axis) {
        const Reach& halo = timings[operand].halo[axis];
        own.halo[axis].widen({halo.before + span[axis].before, halo.after + span[axis].after});
      }
      own.chain_length = std::max(own.chain_length, timings[operand].chain_length);
    }
    if (is_stage_[id] || queue_of_.contains(id)) {
      std::ranges::for_each(own.halo, [](Reach& halo) { halo.widen({}); });
      own.chain_length += is_stage_[id] ? 1 : 0;
    }
    return own;
  }

  void add_phase(int lag, const std::vector<Id>& roots, bool makes_queues) {
    March::Phase& phase = march_.phases.emplace_back(March::Phase{lag});
    const auto is_kept = [&](Id id) {
      return queue_of_.contains(id) && !(makes_queues && std::ranges::binary_search(roots, id));
    };
    std::map<std::size_t, March::Use> uses;
    std::set<std::pair<Id, ir::Offset>> reloads;
    const auto read = [&](Id id, const ir::Offset& offset) {
      if (is_kept(id)) {
        const std::size_t queue = queue_of_.at(id);
        const std::array<Reach, 3> span = span_of_read(program_.rule_of(id), offset, march_.axes);
        for (int z = -span[2].before; z <= span[2].after; ++z) {
          const int age = std::min(lag - march_.queues[queue].lag - z, max_age);
          note_read(uses.try_emplace(queue, March::Use{queue}).first->second, march_.queues[queue],
                    span, age, age);
        }
      } else if (program_[id].op == Op::field && std::ranges::count(roles_.z_invariant, id) == 0) {
        reloads.emplace(id, offset);
      }
    };
    std::vector<Id> values = needed_by(program_, roots, is_kept);
    std::erase_if(values, is_kept);
    std::ranges::for_each(roots, [&](Id root) { read(root, {}); });
    for (const Id id : values) {
      std::ranges::for_each(program_[id].operands,
                            [&](Id operand) { read(operand, program_[id].offset); });
    }
    for (const auto& [queue, use] : uses) {
      phase.uses.push_back(use);
    }
    if (makes_queues) {
      for (const Id root : roots) {
        phase.makes.push_back(queue_of_.at(root));
      }
    }
    march_.operations += count_operations(program_, values);
    march_.reloads += reloads.size();
  }

  const ir::Program& program_;
  const MarchRoles& roles_;
  const std::vector<bool>& is_stage_;
  March march_;
  std::map<Id, std::size_t> queue_of_;
};

double cost_of(const March& march) {
  double cost = march.operations + (plane_cost * static_cast<double>(march.reloads));
  for (const March::Queue& queue : march.queues) {
    cost += plane_cost * (queue.ages - 1);
  }
  return cost;
}

/// Makes a stage of each value that could be worked out from neighbours two planes or more before
/// it is used, as the rates of Runge-Kutta can. It may be cheaper to keep than all it is made from.
std::vector<bool> with_early_values(const ir::Program& program, const std::vector<Timing>& timings,
                                    std::vector<bool> is_stage) {
  std::vector<bool> combines_neighbours(is_stage.size());
  for (Id id = 0; id < is_stage.size(); ++id) {
    const ir::Value& value = program[id];
    for (const Id operand : value.operands) {
      const int lag = timings[operand].lag();
      is_stage[operand] = is_stage[operand] ||
                          (combines_neighbours[operand] && lag > 0 && lag + 2 <= timings[id].lag());
      combines_neighbours[id] =
          combines_neighbours[id] ||
          (!value.is_array() && (combines_neighbours[operand] || program[operand].op == Op::read));
    }
  }
  return is_stage;
}

}  // namespace

March arrange_march(const ir::Program& program, const MarchRoles& roles, const Axes& axes) {
  std::vector<bool> is_stage = program.read_at_offsets();
  for (Id id = 0; id < is_stage.size(); ++id) {
    is_stage[id] = is_stage[id] && program[id].op != Op::field;
  }
  std::ranges::for_each(roles.stages, [&](Id id) { is_stage[id] = true; });
  Arranger first{program, roles, axes, is_stage};
  March basic = first.arrange();
  if (!program.has_stages()) {
    return basic;
  }
  March early =
      Arranger{program, roles, axes, with_early_values(program, first.timings, is_stage)}.arrange();
  return cost_of(early) < cost_of(basic) ? std::move(early) : std::move(basic);
}

March with_running_sums(March march, const ir::Program& program,
                        const std::vector<ir::Offset>& offsets) {
  March::Queue& queue = march.queues[0];
  const ir::Rule& rule = program.rule_of(queue.value);
  const AxisBoundary& y = rule[march.axes[1]];
  if (ir::folds(rule[march.axes[2]])) {
    return march;
  }
  const auto can_wait = [&](const ir::Offset& offset) {
    return offset[march.axes[1]] == 0 || offset[march.axes[2]] < march.halo[2].after;
  };
  march.is_running_sum = true;
  march.row_delay = queue.rows.both() > 0 && !ir::folds(y) && y.low != Boundary::constant &&
                            y.high != Boundary::constant && std::ranges::all_of(offsets, can_wait)
                        ? 1
                        : 0;
  queue = {queue.value, 0, 1 + march.row_delay};
  march.phases[0].uses = {{0}};
  for (const ir::Offset& offset : offsets) {
    note_read(march.phases[0].uses[0], queue, span_of_read(rule, offset, march.axes), 0,
              march.row_delay);
  }
  place_barriers(march);
  return march;
}

}  // namespace kiln::detail
