#include "stencil/codegen/arguments.hpp"

#include <algorithm>
#include <bit>

#include "stencil/codegen/members.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

void list_sweep_members(Members& members, const Group& group, const Binding& binding,
                        const SweepGrid& grid, SweepArguments& packed) {
  const ir::Program& program = group.program;
  const Layouts& layouts = group.layouts;
  members.add_clock(program);
  members.add([] { return "SweepGrid grid"; }, [&] { return grid; });
  members.add_rules(program, layouts.axes);
  members.add_layouts(
      layouts, layouts.axes, program.rank,
      [&](std::size_t field) -> const AnyArrayView& { return binding.fields[field]; });
  members.add_batch(layouts.batch_rank, binding);
  for (std::size_t slot = 0; slot < program.fields.size(); ++slot) {
    members.add_field(program, slot, "field", !program.fields[slot].written.empty(),
                      layouts.batch_rank,
                      [&]() -> const AnyArrayView& { return binding.fields[slot]; });
  }
  members.add_series(program, layouts.batch_rank, binding.series);
  packed.first_scalar = members.words.size();
  members.add_scalars(program, binding.scalars);
  packed.first_result = members.words.size();
  const auto null = [] { return std::uint64_t{0}; };
  for (std::size_t slot = 0; slot < program.reductions.size(); ++slot) {
    members.add(
        [&] { return "double* " + identifier(program.reductions[slot].name, "result", slot); },
        null);
  }
  members.add([] { return "double* partials"; }, null);
  members.add([] { return "long long blocks"; },
              [&] { return packed.blocks * binding.batch_size(); });
}

/// The pointers to the channels that pass through the prefetcher, and then their strides in a
/// batch.
void list_buffered_channels(Members& members, const MarchShape& shape, const MarchValues& values,
                            bool is_written) {
  const Fusion& fusion = shape.fusion;
  const ir::Program& program = fusion.program;
  const std::size_t batch_rank = fusion.layouts.batch_rank;
  const auto count = static_cast<std::size_t>(shape.buffered_channels());
  const auto exists = [&](std::size_t place) {
    return place < (is_written ? fusion.buffered_outputs : fusion.buffered_inputs);
  };
  const auto array_of = [&](std::size_t place) -> const AnyArrayView& {
    return is_written ? values.written(program.stores[place].field)
                      : values.read(program[fusion.inputs[place]].slot);
  };
  members.add_array(
      is_written ? "Real* to" : "const Real* from", count, [&](std::size_t place) -> const void* {
        if (!exists(place)) {
          return nullptr;
        }
        const AnyArrayView& array = array_of(place);
        const int component =
            is_written ? program.stores[place].component : program[fusion.inputs[place]].component;
        const std::int64_t offset = component > 0 ? component * array.strides()[program.rank] : 0;
        return static_cast<const char*>(array.address()) +
               (offset * static_cast<std::int64_t>(array.element().size));
      });
  members.add_array(
      is_written ? "long long to_batch" : "long long from_batch", count * batch_rank,
      [&](std::size_t at) {
        return exists(at / batch_rank)
                   ? array_of(at / batch_rank).strides()[program.rank + 1 + (at % batch_rank)]
                   : 0;
      });
}

void list_march_members(Members& members, const MarchShape& shape, const MarchValues& values) {
  const Fusion& fusion = shape.fusion;
  const ir::Program& program = fusion.program;
  const std::size_t batch_rank = fusion.layouts.batch_rank;
  members.add_clock(program);
  members.add([] { return "PassGrid grid"; }, [&] { return values.grid; });
  members.add_rules(program, shape.march.axes);
  members.add_batch(batch_rank, fusion.binding);
  list_buffered_channels(members, shape, values, false);
  list_buffered_channels(members, shape, values, true);
  const std::set<std::size_t> read = fusion.read_directly();
  const std::set<std::size_t> written = fusion.written_directly();
  if (!read.empty() || !written.empty()) {
    members.add_layouts(
        fusion.layouts, shape.march.axes, program.rank,
        [&](std::size_t field) -> const AnyArrayView& { return fusion.binding.fields[field]; });
  }
  for (const std::size_t slot : read) {
    members.add_field(program, slot, "field", false, batch_rank,
                      [&]() -> const AnyArrayView& { return values.read(slot); });
  }
  for (const std::size_t slot : written) {
    members.add_field(program, slot, "next", true, batch_rank,
                      [&]() -> const AnyArrayView& { return values.written(slot); });
  }
  members.add_series(program, batch_rank, values.series);
  members.add_tables(program, values.tables);
  members.add_array("Partials partials", program.reductions.size(),
                    [&](std::size_t slot) { return values.tables->partials[slot]; });
  members.add_scalars(program, values.scalars);
  if (shape.march.is_running_sum && fusion.sum && fusion.sum->uses_scalars()) {
    const std::size_t count = fusion.sum->offsets().size();
    program.is_double ? members.add_array("Real weights", count,
                                          [&](std::size_t term) { return values.weights[term]; })
                      : members.add_array("Real weights", count, [&](std::size_t term) {
                          return static_cast<float>(values.weights[term]);
                        });
  }
}

}  // namespace

bool has_clock(const ir::Program& program) {
  return program.counts_steps() || program.uses_points();
}

void set_clock(Words& words, const Clock& clock) {
  std::ranges::copy(std::bit_cast<std::array<std::uint64_t, 3>>(clock), words.begin());
}

Dim3 launch_grid(std::int64_t blocks, const Binding& binding) {
  constexpr std::int64_t max_side = 65535;
  const std::int64_t count = std::max<std::int64_t>(binding.batch_size(), 1);
  if (count > max_side * max_side) {
    fail("the batch has {} grids, which is more than a launch holds", count);
  }
  const std::int64_t layers = divide_up(count, max_side);
  return {blocks, divide_up(count, layers), layers};
}

std::string declare_sweep_arguments(const Group& group) {
  Members members{true};
  SweepArguments packed;
  list_sweep_members(members, group, {}, {}, packed);
  return members.declaration();
}

SweepArguments pack_sweep_arguments(const Group& group, const Binding& binding,
                                    const DeviceCapacity& capacity) {
  const auto [grid, blocks] = divide_sweep(group, binding, capacity);
  SweepArguments packed{.blocks = blocks};
  Members members{false};
  list_sweep_members(members, group, binding, grid, packed);
  packed.words = std::move(members.words);
  return packed;
}

std::string declare_march_arguments(const MarchShape& shape) {
  Members members{true};
  list_march_members(members, shape, {});
  return members.declaration();
}

Words pack_march_arguments(const MarchShape& shape, const MarchValues& values) {
  Members members{false};
  list_march_members(members, shape, values);
  return std::move(members.words);
}

}  // namespace kiln::detail
