#include "stencil/codegen/arguments.hpp"

#include <algorithm>
#include <bit>

#include "stencil/codegen/members.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

/// The device's `Divisor`.
struct Divisor {
  explicit Divisor(std::int64_t divisor = 1)
      : value{static_cast<std::uint32_t>(divisor)},
        shift{31 + static_cast<std::uint32_t>(std::bit_width(value - 1))} {
    multiplier = static_cast<std::uint32_t>(((std::uint64_t{1} << shift) + value - 1) / value);
  }

  std::uint32_t value;
  std::uint32_t multiplier = 0;
  std::uint32_t shift;
};

/// The device's `Domain`.
struct Domain {
  std::array<std::int64_t, 3> origin{};
  std::array<std::int64_t, 3> begin{};
  std::array<std::int64_t, 3> end{1, 1, 1};
  std::array<std::int64_t, 3> extent{1, 1, 1};
  Divisor blocks_x{};
  Divisor band{};
  Divisor blocks_z{};
  std::uint32_t padding = 0;
};

/// How many cells of each plane a band may have, for its planes to stay in the L2 cache until the
/// next layer of blocks has read them again.
std::int64_t band_cells(const Group& group, std::int64_t cache_size) {
  const auto [before, after] = reach_along(group.program, group.layouts.axes[2]);
  const std::int64_t layer = std::int64_t{group.tiling.cells.z} * group.tiling.threads.z;
  const std::int64_t planes = before + after + (layer * std::ssize(group.program.fields));
  return std::max<std::int64_t>(cache_size * 3 / 5 / (planes * (group.program.is_double ? 8 : 4)),
                                4096);
}

/// Fills in how blocks map to cells, and gives their number.
std::int64_t divide_into_blocks(Domain& domain, const Tiling& tiling, std::int64_t band_cells) {
  const std::array<std::int64_t, 3> sizes{tiling.cells.x * tiling.threads.x,
                                          tiling.cells.y * tiling.threads.y,
                                          tiling.cells.z * tiling.threads.z};
  std::array<std::int64_t, 3> blocks{};
  domain.origin = domain.begin;
  domain.origin[0] -= domain.begin[0] % tiling.cells.x;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    blocks[axis] = divide_up(domain.end[axis] - domain.origin[axis], sizes[axis]);
  }
  const std::int64_t bands =
      blocks[2] == 1
          ? 1
          : std::min(blocks[1], divide_up(blocks[0] * sizes[0] * blocks[1] * sizes[1], band_cells));
  const std::int64_t band = divide_up(blocks[1], bands);
  const std::int64_t total = blocks[0] * band * divide_up(blocks[1], band) * blocks[2];
  if (total > std::numeric_limits<int>::max()) {
    fail("the sweep needs {} blocks, which is more than a grid holds; cut it into boxes", total);
  }
  domain.blocks_x = Divisor{blocks[0]};
  domain.band = Divisor{band};
  domain.blocks_z = Divisor{blocks[2]};
  return total;
}

void list_sweep_members(Members& members, const Group& group, const Binding& binding,
                        const Domain& domain, SweepArguments& places) {
  const ir::Program& program = group.program;
  const Layouts& layouts = group.layouts;
  members.add_clock(program);
  members.add([] { return "Domain domain"; }, [&] { return domain; });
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
  places.first_scalar = members.words.size();
  members.add_scalars(program, binding.scalars);
  places.first_result = members.words.size();
  const auto null = [] { return std::uint64_t{0}; };
  for (std::size_t slot = 0; slot < program.reductions.size(); ++slot) {
    members.add(
        [&] { return "double* " + identifier(program.reductions[slot].name, "result", slot); },
        null);
  }
  members.add([] { return "double* partials"; }, null);
  members.add([] { return "long long blocks"; },
              [&] { return places.blocks * binding.batch_size(); });
}

/// The pointers to the channels that pass through the inlet, and then their strides in a batch.
void list_plain_channels(Members& members, const MarchShape& shape, const MarchValues& values,
                         bool is_written) {
  const Fusion& fusion = shape.fusion;
  const ir::Program& program = fusion.program;
  const std::size_t batch_rank = fusion.layouts.batch_rank;
  const auto count = static_cast<std::size_t>(shape.plain_channels());
  const auto exists = [&](std::size_t place) {
    return place < (is_written ? fusion.plain_outputs : fusion.plain_inputs);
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
  members.add([] { return "Course course"; }, [&] { return values.course; });
  members.add_rules(program, shape.march.axes);
  members.add_batch(batch_rank, fusion.binding);
  list_plain_channels(members, shape, values, false);
  list_plain_channels(members, shape, values, true);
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
  SweepArguments places;
  list_sweep_members(members, group, {}, {}, places);
  return members.declaration();
}

SweepArguments pack_sweep_arguments(const Group& group, const Binding& binding,
                                    std::int64_t cache_size) {
  Domain domain;
  for (std::size_t place = 0; place < group.program.rank; ++place) {
    const std::size_t axis = group.layouts.axes[place];
    domain.begin[place] = binding.box.begin[axis];
    domain.end[place] = binding.box.end[axis];
    domain.extent[place] = binding.grid[axis];
  }
  SweepArguments packed;
  packed.blocks = is_empty(binding.box)
                      ? 0
                      : divide_into_blocks(domain, group.tiling, band_cells(group, cache_size));
  Members members{false};
  list_sweep_members(members, group, binding, domain, packed);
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
