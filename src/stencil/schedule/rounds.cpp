#include "stencil/schedule/rounds.hpp"

#include <algorithm>
#include <limits>

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// A value that two rounds need is stored if it takes more multiply-adds than this. On a device
/// that is bound by its memory, a write and a read cost about as much.
constexpr double max_repeated_cost = 60;

/// A value is worked out early and stored if that spares a later round so many arrays.
constexpr std::size_t min_spared_arrays = 3;

/// Temporaries that are not on the chip; and the versions of fields that are the last, or are read
/// at an offset or by a temporary, which may be outside the box; or come before or after points.
std::vector<bool> find_stored(const ir::Program& program, const std::vector<bool>& on_chip) {
  std::vector<bool> is_stored(program.values.size());
  std::vector<bool> leaves_box(program.values.size());
  for (const ir::Store& store : program.stores) {
    is_stored[store.value] = true;
  }
  for (Id id = program.values.size(); id-- > 0;) {
    const ir::Value& value = program[id];
    is_stored[id] =
        is_stored[id] || (value.op == Op::temporary
                              ? !on_chip[id]
                              : value.op == Op::update &&
                                    (leaves_box[id] || program[value.operands[0]].is_scatter()));
    if (value.op == Op::temporary || value.op == Op::read || value.op == Op::gather ||
        value.is_scatter() || (leaves_box[id] && value.op != Op::update)) {
      std::ranges::for_each(value.operands, [&](Id operand) { leaves_box[operand] = true; });
    }
  }
  return is_stored;
}

/// What a value asks of the round in which it is worked out.
struct Demands {
  int round = 0;
  int round_beyond_box = 0;  ///< There each version that it uses must come from memory.
  std::uint64_t fields = 0;  ///< A bit for each that it reads; and for each of those at an offset.
  std::uint64_t neighbours = 0;

  void add(const Demands& other) {
    round = std::max(round, other.round);
    round_beyond_box = std::max(round_beyond_box, other.round_beyond_box);
    fields |= other.fields;
    neighbours |= other.neighbours;
  }
};

class Timetable {
 public:
  Timetable(const ir::Program& program, const std::vector<std::uint64_t>& aliases, Rounds& rounds)
      : program_{program}, aliases_{aliases}, rounds_{rounds} {}

  void fill() && {
    std::multimap<Id, std::size_t> reductions;  // By their last terms.
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      reductions.emplace(std::ranges::max(program_.reductions[slot].terms), slot);
    }
    for (Id id = 0; id < program_.values.size(); ++id) {
      demands_.push_back(place(id));
      for (auto [each, end] = reductions.equal_range(id); each != end; ++each) {
        const Demands all = demands_of(program_.reductions[each->second].terms);
        rounds_.of_reduction[each->second] = all.round;
        note_reads(all);
      }
    }
    for (const ir::Row& row : program_.rows) {
      rounds_.of_row.push_back(demands_[row.value].round_beyond_box - 1);
    }
    store_early_values();
    store_shared_values();
  }

 private:
  Demands demands_of(std::span<const Id> values) const {
    Demands all;
    std::ranges::for_each(values, [&](Id id) { all.add(demands_[id]); });
    return all;
  }

  Demands place(Id id) {
    const ir::Value& value = program_[id];
    Demands own = demands_of(
        std::span{value.operands}.first(value.op == Op::update ? 1 : value.operands.size()));
    const std::uint64_t arrays =
        value.op == Op::field || value.op == Op::update ? aliases_[value.slot] : 0;
    if (value.op == Op::update && program_[value.operands[0]].is_scatter()) {
      int& next_version = next_versions_[{value.slot, value.component}];
      next_version = std::max({own.round_beyond_box, after_reads_[value.slot], next_version});
      rounds_.of_value[id] = next_version - 1;
      return {next_version, next_version, arrays};
    }
    if (value.op == Op::read) {
      if (rounds_.is_stored[value.operands[0]]) {
        own.round = own.round_beyond_box = rounds_.of_value[value.operands[0]] + 1;
      }
      own.neighbours |= own.fields;
    } else if (value.op == Op::temporary) {
      own.round = own.round_beyond_box;
    } else if (value.op == Op::update && rounds_.is_stored[id]) {
      int& next_version = next_versions_[{value.slot, value.component}];
      own.round = std::max({own.round, first_writes_[value.slot], next_version});
      own.round_beyond_box = next_version = own.round + 1;
    }
    rounds_.of_value[id] = own.round;
    if (rounds_.is_stored[id]) {
      note_reads(own);
    }
    if (rounds_.is_stored[id] || value.op == Op::field) {
      own = {own.round, own.round_beyond_box, arrays};
    }
    return own;
  }

  void note_reads(const Demands& reader) {
    for (std::size_t slot = 0; slot < first_writes_.size(); ++slot) {
      if ((reader.fields >> slot & 1) != 0) {
        first_writes_[slot] = std::max(
            first_writes_[slot], reader.round + static_cast<int>(reader.neighbours >> slot & 1));
        after_reads_[slot] = std::max(after_reads_[slot], reader.round + 1);
      }
    }
  }

  /// An overestimate, as it counts a shared operand at each use.
  std::vector<double> costs() const {
    std::vector<double> all;
    for (const ir::Value& value : program_.values) {
      double cost = ir::operation(value.op).cost;
      for (const Id operand : value.operands) {
        cost += rounds_.is_stored[operand] ? 0 : all[operand];
      }
      all.push_back(value.varies ? std::min(cost, 2 * max_repeated_cost) : 0);
    }
    return all;
  }

  /// Those in memory that a round makes some values from, in order; but not for `given`.
  std::vector<Id> arrays_for(int round, const std::vector<Id>& values,
                             std::optional<Id> given = {}) const {
    const auto is_in_memory = [&](Id id) {
      return program_[id].op == Op::field ||
             (rounds_.is_stored[id] && rounds_.of_value[id] < round);
    };
    std::vector<Id> arrays =
        needed_by(program_, values, [&](Id id) { return id == given || is_in_memory(id); });
    std::erase_if(arrays, std::not_fn(is_in_memory));
    return arrays;
  }

  /// By round: what its sweeps and marches write.
  std::map<int, std::vector<Id>> written_values() const {
    std::map<int, std::vector<Id>> written;
    for (Id id = 0; id < program_.values.size(); ++id) {
      if (rounds_.is_stored[id] && !program_[program_[id].operands[0]].is_scatter()) {
        written[rounds_.of_value[id]].push_back(program_[id].operands[0]);
      }
    }
    return written;
  }

  /// Whether the round before has all that a value needs anyway, and its own then would not. So it
  /// is in an adjoint, for the terms of a gradient that come from the cell itself.
  bool is_better_early(Id id, int round, const std::vector<Id>& before,
                       const std::vector<Id>& own) const {
    const std::vector<Id> arrays = arrays_for(round - 1, {id});
    return arrays.size() >= min_spared_arrays &&
           std::ranges::includes(arrays_for(round - 1, before), arrays) &&
           arrays_for(round, own, id).size() + min_spared_arrays <= arrays_for(round, own).size();
  }

  void store_early_values() {
    const std::map<int, std::vector<Id>> written = written_values();
    for (const auto& [round, values] : written) {
      const auto before = written.find(round - 1);
      const auto is_early = [&, now = round](Id id) { return demands_[id].round_beyond_box < now; };
      const auto stops = [&](Id id) { return program_[id].is_array() || is_early(id); };
      for (const Id id :
           before != written.end() ? needed_by(program_, values, stops) : std::vector<Id>{}) {
        if (is_early(id) && !program_[id].is_array() &&
            is_better_early(id, round, before->second, values)) {
          rounds_.is_stored[id] = true;
          rounds_.of_value[id] = round - 1;
        }
      }
    }
  }

  /// Without this, each round would work out anew all that earlier ones had.
  void store_shared_values() {
    const std::vector<double> cost = costs();
    std::vector<std::pair<int, int>> users(cost.size(), {std::numeric_limits<int>::max(), -1});
    const auto use = [&](Id id, std::pair<int, int> range) {
      users[id] = {std::min(users[id].first, range.first),
                   std::max(users[id].second, range.second)};
    };
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      for (const Id term : program_.reductions[slot].terms) {
        use(term, {rounds_.of_reduction[slot], rounds_.of_reduction[slot]});
      }
    }
    for (Id id = cost.size(); id-- > 0;) {
      const ir::Value& value = program_[id];
      const auto [first, last] = users[id];
      if (!rounds_.is_stored[id] && first < last && cost[id] > max_repeated_cost &&
          !value.is_array() && !value.points && !value.is_scatter() &&
          demands_[id].round_beyond_box <= first) {
        rounds_.is_stored[id] = true;
        rounds_.of_value[id] = first;
      }
      for (const Id operand :
           std::span{value.operands}.first(value.op == Op::update ? 1 : value.operands.size())) {
        use(operand, rounds_.is_stored[id] ? std::pair{rounds_.of_value[id], rounds_.of_value[id]}
                                           : users[id]);
      }
    }
  }

  const ir::Program& program_;
  const std::vector<std::uint64_t>& aliases_;
  Rounds& rounds_;
  std::vector<Demands> demands_;
  /// By field: the first round that may write it, given the reads so far.
  std::vector<int> first_writes_ = std::vector<int>(program_.fields.size());
  std::vector<int> after_reads_ = first_writes_;  ///< And the first after all those reads.
  std::map<std::pair<std::size_t, int>, int> next_versions_;
};

}  // namespace

Rounds::Rounds(const ir::Program& program, const std::vector<bool>& on_chip,
               const std::vector<std::uint64_t>& aliases)
    : is_stored{find_stored(program, on_chip)},
      of_value(program.values.size()),
      of_reduction(program.reductions.size()) {
  Timetable{program, aliases, *this}.fill();
}

}  // namespace kiln::detail
