#include <algorithm>

#include "runtime/overlap.hpp"
#include "stencil/ir/builder.hpp"
#include "stencil/schedule/generations.hpp"
#include "stencil/schedule/point_groups.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// What one kernel is to store and reduce.
struct Task {
  int generation;
  Box region;
  std::vector<Id> stores{};
  std::vector<std::size_t> reductions{};
  std::optional<PointTask> at_points{};
};

/// A component of one of the step's arrays. Each scratch value has an array of its own at first.
struct Location {
  std::size_t array;
  int component = 0;
};

/// The element of a scratch array that holds `value` exactly.
ir::Element element_for(const ir::Program& program, const ir::Value& value) {
  switch (value.type) {
    case ir::ValueType::whole: return {TypeKind::signed_integer, value.bound < 0x1p31 ? 4U : 8U};
    case ir::ValueType::wide: return {TypeKind::signed_integer, 16};
    case ir::ValueType::scalar: return {TypeKind::floating, 8};
    default: return program.real();
  }
}

/// Builds a group's program, and gives it a field for each of the step's arrays that it uses.
class GroupBuilder {
 public:
  GroupBuilder(const ir::Program& step, const std::vector<ir::Field>& arrays)
      : builder{{step.file, step.rank, step.is_double, step.rules, {}, step.scalars}},
        arrays_{arrays} {
    builder.program.series = step.series;
  }

  Id load(Location from, std::size_t rule) {
    return builder.add(
        {.op = Op::field, .slot = slot_of(from.array), .component = from.component, .rule = rule});
  }

  void store(Location to, Id value) {
    const std::size_t slot = slot_of(to.array);
    builder.program.fields[slot].written.insert(to.component);
    builder.program.stores.push_back({slot, to.component, value});
  }

  Group finish() && {
    Group group{std::move(builder).finish(std::identity{}), std::move(used_)};
    measure_reach(group.program);
    verify(group.program);
    return group;
  }

  ir::Builder builder;

 private:
  std::size_t slot_of(std::size_t array) {
    const auto slot = static_cast<std::size_t>(std::ranges::find(used_, array) - used_.begin());
    if (slot == used_.size()) {
      used_.push_back(array);
      const ir::Field& like = arrays_[array];
      builder.program.fields.push_back(
          {{like.name}, like.components, {}, like.element, like.is_complex, like.type});
    }
    return slot;
  }

  const std::vector<ir::Field>& arrays_;
  std::vector<std::size_t> used_;
};

class GroupFormer {
 public:
  GroupFormer(const ir::Program& program, const Binding& binding, const std::vector<bool>& on_chip)
      : program_{program}, binding_{binding}, generations_{program, on_chip, aliases_} {}

  Schedule form() && {
    const std::vector<Task> tasks = list_tasks();
    for (std::size_t task = 0; task < tasks.size(); ++task) {
      std::ranges::for_each(tasks[task].stores, [&](Id id) { note_store(id, task); });
    }
    std::vector<Group> groups;
    groups.reserve(tasks.size());
    for (const Task& task : tasks) {
      groups.push_back(task.at_points ? extract(*task.at_points, groups.size())
                                      : extract(task, groups.size()));
    }
    for (std::size_t task = 0; task < tasks.size(); ++task) {
      for (const Id id : saved_before_[task]) {
        schedule_.groups.push_back(program_[id].op == Op::gather ? copy_of_gather(id)
                                                                 : copy_of(id));
      }
      schedule_.groups.push_back(std::move(groups[task]));
    }
    share_scratch();
    for (Id id = 0; id < program_.values.size(); ++id) {
      if (program_[id].op == Op::temporary) {
        schedule_.placements.emplace(
            program_[id].name, generations_.is_stored[id] ? Placement::stored : Placement::on_chip);
      }
    }
    return std::move(schedule_);
  }

 private:
  /// A task for each generation and region. Within a generation the box comes last, as its task
  /// writes the fields.
  std::vector<Task> list_tasks() const {
    const std::vector<Box> regions = needed_regions(program_, geometry_);
    std::map<int, std::vector<Task>> by_generation;
    const auto task_for = [&](int generation, const Box& region) -> Task& {
      std::vector<Task>& tasks = by_generation[generation];
      const auto found = std::ranges::find(tasks, region, &Task::region);
      return found != tasks.end() ? *found : tasks.emplace_back(Task{generation, region});
    };
    for (Id id = 0; id < regions.size(); ++id) {
      if (generations_.is_stored[id] && !is_scattered(id)) {
        const bool is_on_box = program_[id].op == Op::update || is_empty(binding_.box);
        task_for(generations_.of_value[id], is_on_box ? binding_.box : regions[id])
            .stores.push_back(id);
      }
    }
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      task_for(generations_.of_reduction[slot], binding_.box).reductions.push_back(slot);
    }
    for (auto& [generation, tasks] : by_generation) {
      std::ranges::stable_partition(tasks,
                                    [&](const Task& task) { return task.region != binding_.box; });
    }
    add_point_tasks(by_generation);
    std::vector<Task> all;
    for (auto& [generation, tasks] : by_generation) {
      std::ranges::move(tasks, std::back_inserter(all));
    }
    return all;
  }

  bool is_scattered(Id id) const {
    return program_[id].op == Op::update && program_[program_[id].operands[0]].is_scatter();
  }

  /// Appends the scatters and rows to their generations, in the order of the text.
  void add_point_tasks(std::map<int, std::vector<Task>>& by_generation) const {
    std::multimap<Id, Task> ordered;
    for (Id id = 0; id < program_.values.size(); ++id) {
      if (is_scattered(id)) {
        ordered.emplace(
            id, Task{generations_.of_value[id], {}, {id}, {}, PointTask{program_[id].operands[0]}});
      }
    }
    for (std::size_t place = 0; const ir::Row& row : program_.rows) {
      ordered.emplace(row.value,
                      Task{generations_.of_row[place++], {}, {}, {}, PointTask{.rows = {row}}});
    }
    for (const auto& [id, task] : ordered) {
      std::vector<Task>& tasks = by_generation[task.generation];
      std::optional<PointTask> none;
      std::optional<PointTask>& last = tasks.empty() ? none : tasks.back().at_points;
      if (!last || !task.at_points || !last->absorb(*task.at_points, program_)) {
        tasks.push_back(task);
      }
    }
  }

  Location add_scratch(const std::string& name, const ir::Element& element, ir::ValueType type,
                       std::size_t like, const Extents& shape) {
    arrays_.push_back({{name}, 0, {}, element, false, type});
    prototypes_.push_back(prototype_like(binding_.fields[like], shape, element));
    return {arrays_.size() - 1};
  }

  void note_store(Id id, std::size_t task) {
    const ir::Value& value = program_[id];
    if (value.op != Op::update) {
      scratch_of_.emplace(
          id, add_scratch("stored." + (value.name.empty() ? "value" : value.name),
                          element_for(program_, value), value.type, binding_.lead, binding_.grid));
      return;
    }
    Id old = value.operands[1];
    while (program_[old].op == Op::update && !generations_.is_stored[old]) {
      old = program_[old].operands[1];
    }
    overwritten_in_.emplace(old, task);
    first_write_.emplace(value.slot, task);
  }

  /// The task whose writes end a version's time in its array.
  std::optional<std::size_t> end_of(Id version) const {
    if (const auto found = overwritten_in_.find(version); found != overwritten_in_.end()) {
      return found->second;
    }
    std::optional<std::size_t> first;
    for (const auto& [slot, task] : first_write_) {
      if (slot != program_[version].slot && (aliases_[program_[version].slot] >> slot & 1) != 0) {
        first = std::min(task, first.value_or(task));
      }
    }
    return first;
  }

  /// Where a task finds a value. A version that it would find overwritten is saved beforehand.
  Location locate(Id id, std::size_t task, bool is_read_around) {
    const ir::Value& value = program_[id];
    if (value.op == Op::field || value.op == Op::update) {
      const std::optional<std::size_t> end = end_of(id);
      if (!end || task < *end || (task == *end && !is_read_around)) {
        return {value.slot, value.component};
      }
      if (!scratch_of_.contains(id)) {
        const ir::Field& field = program_.fields[value.slot];
        scratch_of_.emplace(id, add_scratch("old." + field.name, field.element, field.type,
                                            value.slot, geometry_.shapes[value.slot]));
        saved_before_[*end].push_back(id);
      }
    }
    return scratch_of_.at(id);
  }

  Group copy_of(Id version) const {
    const ir::Value& value = program_[version];
    GroupBuilder copy{program_, arrays_};
    copy.store(scratch_of_.at(version), copy.load({value.slot, value.component}, value.rule));
    Group group = std::move(copy).finish();
    group.region = Box{std::vector<std::int64_t>(program_.rank), geometry_.shapes[value.slot]};
    return group;
  }

  /// A gather of a version that the task would find overwritten is taken beforehand.
  Group extract(const PointTask& task, std::size_t number) {
    std::map<Id, std::size_t> saved;
    for (const Id gather : task.gathers(program_)) {
      const std::optional<std::size_t> end = end_of(program_[gather].operands[0]);
      if (!end || number < *end) {
        continue;
      }
      if (saved_gathers_.emplace(gather, series_.size()).second) {
        const std::size_t points = program_[gather].slot;
        series_.push_back({{fmt::format("saved.{}", series_.size())},
                           true,
                           {points},
                           false,
                           {TypeKind::floating, 8},
                           false,
                           program_[gather].type});
        schedule_.saved_gathers.push_back(points);
        saved_before_[*end].push_back(gather);
      }
      saved.emplace(gather, saved_gathers_.at(gather));
    }
    return make_point_group(program_, task, series_, saved);
  }

  Group copy_of_gather(Id gather) const {
    return make_point_group(program_, {.rows = {{saved_gathers_.at(gather), 0, gather}}}, series_,
                            {});
  }

  /// The values of a task, each with whether it is needed at other cells than the task's own.
  std::map<Id, bool> values_of(const Task& task, const std::function<bool(Id)>& is_loaded) const {
    std::map<Id, bool> values;
    std::ranges::for_each(task.stores, [&](Id id) { values[id] = false; });
    for (const std::size_t slot : task.reductions) {
      std::ranges::for_each(program_.reductions[slot].terms, [&](Id id) { values[id] = false; });
    }
    for (auto each = values.end(); each != values.begin();) {
      const auto [id, is_around] = *--each;
      const ir::Value& value = program_[id];
      for (const Id operand :
           std::span{value.operands}.first(is_loaded(id)            ? 0
                                           : value.op == Op::update ? 1
                                                                    : value.operands.size())) {
        values[operand] |= is_around || value.op == Op::read;
      }
    }
    return values;
  }

  Group extract(const Task& task, std::size_t number) {
    const auto is_loaded = [&](Id id) {
      return program_[id].op == Op::field ||
             (generations_.is_stored[id] && generations_.of_value[id] < task.generation);
    };
    GroupBuilder group{program_, arrays_};
    std::map<Id, Id> new_ids;
    for (const auto& [id, is_around] : values_of(task, is_loaded)) {
      ir::Value value = program_[id];
      if (is_loaded(id)) {
        new_ids[id] = group.load(locate(id, number, is_around), value.rule);
      } else if (value.op == Op::update ||
                 (value.op == Op::temporary && (!is_around || generations_.is_stored[id]))) {
        new_ids[id] = new_ids.at(value.operands[0]);
        group.builder.name(new_ids[id], value.name, value.line);
      } else {
        std::ranges::transform(value.operands, value.operands.begin(),
                               [&](Id old) { return new_ids.at(old); });
        new_ids[id] = group.builder.add(std::move(value));
      }
    }
    for (const Id id : task.stores) {
      const ir::Value& value = program_[id];
      group.store(
          value.op == Op::update ? Location{value.slot, value.component} : scratch_of_.at(id),
          new_ids.at(id));
    }
    for (const std::size_t slot : task.reductions) {
      std::vector<Id>& terms =
          group.builder.program.reductions.emplace_back(program_.reductions[slot]).terms;
      std::ranges::transform(terms, terms.begin(), [&](Id old) { return new_ids.at(old); });
    }
    Group made = std::move(group).finish();
    made.reductions = task.reductions;
    made.region = task.region != binding_.box ? std::optional{task.region} : std::nullopt;
    return made;
  }

  /// Reuses each scratch array for another value once its last reader has run.
  void share_scratch() {
    const std::size_t first = program_.fields.size();
    std::vector<const Group*> last_users(arrays_.size());
    for (const Group& group : schedule_.groups) {
      std::ranges::for_each(group.arrays, [&](std::size_t array) { last_users[array] = &group; });
    }
    std::map<std::size_t, std::size_t> given;
    std::vector<std::size_t> idle;
    const auto take = [&](const AnyArrayView& prototype) {
      const auto found = std::ranges::find_if(idle, [&](std::size_t place) {
        return is_same_array(schedule_.scratch[place], prototype) &&
               schedule_.scratch[place].element().kind == prototype.element().kind;
      });
      if (found == idle.end()) {
        schedule_.scratch.push_back(prototype);
        return schedule_.scratch.size() - 1;
      }
      const std::size_t place = *found;
      idle.erase(found);
      return place;
    };
    for (Group& group : schedule_.groups) {
      std::vector<std::size_t> freed;
      for (std::size_t& array : group.arrays) {
        if (array >= first) {
          const std::size_t place = given.contains(array)
                                        ? given[array]
                                        : given[array] = take(prototypes_[array - first]);
          if (last_users[array] == &group) {
            freed.push_back(place);
          }
          array = first + place;
        }
      }
      idle.insert(idle.end(), freed.begin(), freed.end());
    }
  }

  const ir::Program& program_;
  const Binding& binding_;
  const Geometry geometry_ = binding_.geometry();
  const std::vector<std::uint64_t> aliases_ = find_aliases(program_, binding_);
  const Generations generations_;
  std::vector<ir::Field> arrays_ = program_.fields;
  std::vector<AnyArrayView> prototypes_;  ///< For the arrays that come after the fields.
  std::map<Id, Location> scratch_of_;
  std::vector<ir::Series> series_ = program_.series;
  std::map<Id, std::size_t> saved_gathers_;  ///< The place of each in `series_`.
  std::map<Id, std::size_t> overwritten_in_;
  std::map<std::size_t, std::size_t> first_write_;  ///< By field.
  std::map<std::size_t, std::vector<Id>> saved_before_;
  Schedule schedule_;
};

}  // namespace

Schedule form_groups(const ir::Program& program, const Binding& binding,
                     const std::vector<bool>& on_chip) {
  return GroupFormer{program, binding, on_chip}.form();
}

std::vector<std::uint64_t> find_aliases(const ir::Program& program, const Binding& binding) {
  std::vector<std::uint64_t> aliases(binding.fields.size());
  for (std::size_t one = 0; one < aliases.size(); ++one) {
    for (std::size_t other = 0; other < aliases.size(); ++other) {
      const bool is_alias =
          !program.fields[other].written.empty() &&
          (one == other || may_overlap(binding.fields[one], binding.fields[other]));
      aliases[one] |= is_alias ? std::uint64_t{1} << other : 0;
    }
  }
  return aliases;
}

Binding binding_of(const Group& group, const Binding& step,
                   const std::vector<AnyArrayView>& scratch) {
  Binding own{
      {},        step.scalars, {}, 0,           step.is_double, group.region.value_or(step.box),
      step.grid, step.batch,   {}, step.series, step.points,    step.rims};
  for (const std::size_t array : group.arrays) {
    own.fields.push_back(array < step.fields.size() ? step.fields[array]
                                                    : scratch[array - step.fields.size()]);
  }
  for (const std::size_t slot : group.reductions) {
    own.results.push_back(step.results[slot]);
  }
  return own;
}

}  // namespace kiln::detail
