#include "stencil/schedule/generations.hpp"

#include <algorithm>
#include <limits>

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// A value that two generations need is stored if it takes more multiply-adds than this. On a
/// device that is bound by its memory, a write and a read cost about as much.
constexpr double max_repeated_cost = 60;

/// A value is computed early and stored if that spares a later generation so many arrays.
constexpr std::size_t min_spared_arrays = 3;

/// By value: whether it must be stored. That holds for a temporary that is not on the chip. It
/// holds for a version of a field that is the last, or is read at an offset or by a temporary
/// (which may be outside the box), or comes just before or after work at points.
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

/// What a value depends on, and so the first generation that can compute it.
struct Prerequisites {
  int generation = 0;
  int generation_beyond_box = 0;  ///< Outside the box, where versions must come from memory.
  /// A bit for each field that it reads. `neighbours` has those that it reads at an offset.
  std::uint64_t fields = 0;
  std::uint64_t neighbours = 0;

  void add(const Prerequisites& other) {
    generation = std::max(generation, other.generation);
    generation_beyond_box = std::max(generation_beyond_box, other.generation_beyond_box);
    fields |= other.fields;
    neighbours |= other.neighbours;
  }
};

class GenerationAssigner {
 public:
  GenerationAssigner(const ir::Program& program, const std::vector<std::uint64_t>& aliases,
                     Generations& generations)
      : program_{program}, aliases_{aliases}, generations_{generations} {}

  void fill() && {
    std::multimap<Id, std::size_t> reductions;  // By their last terms.
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      reductions.emplace(std::ranges::max(program_.reductions[slot].terms), slot);
    }
    for (Id id = 0; id < program_.values.size(); ++id) {
      prerequisites_.push_back(place(id));
      for (auto [each, end] = reductions.equal_range(id); each != end; ++each) {
        const Prerequisites all = prerequisites_of(program_.reductions[each->second].terms);
        generations_.of_reduction[each->second] = all.generation;
        note_reads(all);
      }
    }
    for (const ir::Row& row : program_.rows) {
      generations_.of_row.push_back(prerequisites_[row.value].generation_beyond_box - 1);
    }
    store_early_values();
    store_shared_values();
  }

 private:
  Prerequisites prerequisites_of(std::span<const Id> values) const {
    Prerequisites all;
    std::ranges::for_each(values, [&](Id id) { all.add(prerequisites_[id]); });
    return all;
  }

  Prerequisites place(Id id) {
    const ir::Value& value = program_[id];
    Prerequisites own = prerequisites_of(
        std::span{value.operands}.first(value.op == Op::update ? 1 : value.operands.size()));
    const std::uint64_t arrays =
        value.op == Op::field || value.op == Op::update ? aliases_[value.slot] : 0;
    if (value.op == Op::update && program_[value.operands[0]].is_scatter()) {
      int& next_version = next_versions_[{value.slot, value.component}];
      next_version = std::max({own.generation_beyond_box, after_reads_[value.slot], next_version});
      generations_.of_value[id] = next_version - 1;
      return {next_version, next_version, arrays};
    }
    if (value.op == Op::read) {
      if (generations_.is_stored[value.operands[0]]) {
        own.generation = own.generation_beyond_box = generations_.of_value[value.operands[0]] + 1;
      }
      own.neighbours |= own.fields;
    } else if (value.op == Op::temporary) {
      own.generation = own.generation_beyond_box;
    } else if (value.op == Op::update && generations_.is_stored[id]) {
      int& next_version = next_versions_[{value.slot, value.component}];
      own.generation = std::max({own.generation, first_writes_[value.slot], next_version});
      own.generation_beyond_box = next_version = own.generation + 1;
    }
    generations_.of_value[id] = own.generation;
    if (generations_.is_stored[id]) {
      note_reads(own);
    }
    if (generations_.is_stored[id] || value.op == Op::field) {
      own = {own.generation, own.generation_beyond_box, arrays};
    }
    return own;
  }

  void note_reads(const Prerequisites& reader) {
    for (std::size_t slot = 0; slot < first_writes_.size(); ++slot) {
      if ((reader.fields >> slot & 1) != 0) {
        first_writes_[slot] =
            std::max(first_writes_[slot],
                     reader.generation + static_cast<int>(reader.neighbours >> slot & 1));
        after_reads_[slot] = std::max(after_reads_[slot], reader.generation + 1);
      }
    }
  }

  /// By value: the cost of recomputing it. It is an overestimate, as a shared operand counts at
  /// each use.
  std::vector<double> costs() const {
    std::vector<double> all;
    for (const ir::Value& value : program_.values) {
      double cost = ir::operation(value.op).cost;
      for (const Id operand : value.operands) {
        cost += generations_.is_stored[operand] ? 0 : all[operand];
      }
      all.push_back(value.varies ? std::min(cost, 2 * max_repeated_cost) : 0);
    }
    return all;
  }

  /// The values in memory from which a generation computes `values`, sorted. What is needed only
  /// for `given` is left out.
  std::vector<Id> arrays_for(int generation, const std::vector<Id>& values,
                             std::optional<Id> given = {}) const {
    const auto is_in_memory = [&](Id id) {
      return program_[id].op == Op::field ||
             (generations_.is_stored[id] && generations_.of_value[id] < generation);
    };
    std::vector<Id> arrays =
        needed_by(program_, values, [&](Id id) { return id == given || is_in_memory(id); });
    std::erase_if(arrays, std::not_fn(is_in_memory));
    return arrays;
  }

  /// By generation: what its sweeps and marches write.
  std::map<int, std::vector<Id>> written_values() const {
    std::map<int, std::vector<Id>> written;
    for (Id id = 0; id < program_.values.size(); ++id) {
      if (generations_.is_stored[id] && !program_[program_[id].operands[0]].is_scatter()) {
        written[generations_.of_value[id]].push_back(program_[id].operands[0]);
      }
    }
    return written;
  }

  /// Whether to compute a value a generation early: that one reads all the value's arrays anyway,
  /// and its own generation then would not. This happens in an adjoint, for the terms of a gradient
  /// that come from the cell itself.
  bool is_better_early(Id id, int generation, const std::vector<Id>& before,
                       const std::vector<Id>& own) const {
    const std::vector<Id> arrays = arrays_for(generation - 1, {id});
    return arrays.size() >= min_spared_arrays &&
           std::ranges::includes(arrays_for(generation - 1, before), arrays) &&
           arrays_for(generation, own, id).size() + min_spared_arrays <=
               arrays_for(generation, own).size();
  }

  void store_early_values() {
    const std::map<int, std::vector<Id>> written = written_values();
    for (const auto& [generation, values] : written) {
      const auto before = written.find(generation - 1);
      const auto is_early = [&, now = generation](Id id) {
        return prerequisites_[id].generation_beyond_box < now;
      };
      const auto stops = [&](Id id) { return program_[id].is_array() || is_early(id); };
      for (const Id id :
           before != written.end() ? needed_by(program_, values, stops) : std::vector<Id>{}) {
        if (is_early(id) && !program_[id].is_array() &&
            is_better_early(id, generation, before->second, values)) {
          generations_.is_stored[id] = true;
          generations_.of_value[id] = generation - 1;
        }
      }
    }
  }

  /// Stores the costly values that several generations use, which would each compute them anew.
  void store_shared_values() {
    const std::vector<double> cost = costs();
    std::vector<std::pair<int, int>> users(cost.size(), {std::numeric_limits<int>::max(), -1});
    const auto use = [&](Id id, std::pair<int, int> range) {
      users[id] = {std::min(users[id].first, range.first),
                   std::max(users[id].second, range.second)};
    };
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      for (const Id term : program_.reductions[slot].terms) {
        use(term, {generations_.of_reduction[slot], generations_.of_reduction[slot]});
      }
    }
    for (Id id = cost.size(); id-- > 0;) {
      const ir::Value& value = program_[id];
      const auto [first, last] = users[id];
      if (!generations_.is_stored[id] && first < last && cost[id] > max_repeated_cost &&
          !value.is_array() && !value.points && !value.is_scatter() &&
          prerequisites_[id].generation_beyond_box <= first) {
        generations_.is_stored[id] = true;
        generations_.of_value[id] = first;
      }
      for (const Id operand :
           std::span{value.operands}.first(value.op == Op::update ? 1 : value.operands.size())) {
        use(operand, generations_.is_stored[id]
                         ? std::pair{generations_.of_value[id], generations_.of_value[id]}
                         : users[id]);
      }
    }
  }

  const ir::Program& program_;
  const std::vector<std::uint64_t>& aliases_;
  Generations& generations_;
  std::vector<Prerequisites> prerequisites_;
  /// By field: the first generation that may write it, given the reads so far.
  std::vector<int> first_writes_ = std::vector<int>(program_.fields.size());
  /// By field: the first generation after all those reads.
  std::vector<int> after_reads_ = first_writes_;
  std::map<std::pair<std::size_t, int>, int> next_versions_;
};

}  // namespace

Generations::Generations(const ir::Program& program, const std::vector<bool>& on_chip,
                         const std::vector<std::uint64_t>& aliases)
    : is_stored{find_stored(program, on_chip)},
      of_value(program.values.size()),
      of_reduction(program.reductions.size()) {
  GenerationAssigner{program, aliases, *this}.fill();
}

}  // namespace kiln::detail
