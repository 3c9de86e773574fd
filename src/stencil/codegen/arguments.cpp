#include "stencil/codegen/arguments.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "stencil/codegen/source_writer.hpp"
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

/// Takes each member as a function for its declaration and one for its value, and calls one.
class Members {
 public:
  explicit Members(bool declares) : declares_{declares} {}

  void add(const auto& declaration, const auto& value) {
    declares_ ? void(text_ += fmt::format("  {};\n", declaration())) : append(value());
  }

  /// `value` takes the index.
  void add_array(std::string_view declaration, std::size_t count, const auto& value) {
    if (declares_ && count > 0) {
      text_ += fmt::format("  {}[{}];\n", declaration, count);
    }
    for (std::size_t index = 0; !declares_ && index < count; ++index) {
      append(value(index));
    }
  }

  void add_rules(const ir::Program& program, const Axes& axes) {
    for (const std::size_t rule : rules_in_use(program)) {
      add([&] { return fmt::format("Rule{0} rule{0}", rule); },
          [&] {
            std::array<std::array<double, 2>, 3> constants{};
            std::ranges::transform(axes, constants.begin(), [&](std::size_t axis) {
              return std::array{program.rules[rule][axis].low_value,
                                program.rules[rule][axis].high_value};
            });
            return constants;
          });
    }
  }

  void add_scalars(const ir::Program& program, std::span<const double> scalars) {
    for (std::size_t slot = 0; slot < program.scalars.size(); ++slot) {
      add([&] { return "double " + identifier(program.scalars[slot].name, "scalar", slot); },
          [&] { return scalars[slot]; });
    }
  }

  std::string declaration() const { return fmt::format("struct Arguments {{\n{}}};", text_); }

  Words words;

 private:
  template <class T>
  void append(const T& value) {
    words.resize((size_ + sizeof(T) + 7) / 8);
    std::memcpy(reinterpret_cast<char*>(words.data()) + size_, static_cast<const void*>(&value),
                sizeof(T));
    size_ += sizeof(T);
  }

  bool declares_;
  std::size_t size_ = 0;  ///< In bytes. Only the last member may end within a word.
  std::string text_;
};

void list_sweep_members(Members& members, const Group& group, const Binding& binding,
                        const Domain& domain, SweepArguments& places) {
  const ir::Program& program = group.program;
  const Layouts& layouts = group.layouts;
  members.add([] { return "Domain domain"; }, [&] { return domain; });
  members.add_rules(program, layouts.axes);
  members.add_array("Layout layouts", layouts.unit_strides.size(), [&](std::size_t layout) {
    const auto first =
        std::ranges::find(layouts.fields, layout, &Layouts::Field::layout) - layouts.fields.begin();
    return layout_of(binding.fields[static_cast<std::size_t>(first)], layouts.axes, program.rank);
  });
  for (std::size_t slot = 0; slot < program.fields.size(); ++slot) {
    members.add(
        [&] {
          return fmt::format("{}{}* {}", program.fields[slot].written.empty() ? "const " : "",
                             element_name(program, slot), field_identifier(program, slot));
        },
        [&] { return binding.fields[slot].address(); });
  }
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
  members.add([] { return "long long blocks"; }, [&] { return places.blocks; });
}

std::int64_t component_stride(const AnyArrayView& array, std::size_t rank) {
  return array.rank() > rank ? array.strides()[rank] : 0;
}

void list_march_members(Members& members, const MarchShape& shape, const MarchValues& values) {
  const Fusion& fusion = shape.fusion;
  const ir::Program& program = fusion.program;
  const auto address_of = [&](const AnyArrayView& array, int component) {
    return static_cast<const char*>(array.address()) +
           (component * component_stride(array, program.rank) *
            static_cast<std::int64_t>(array.element().size));
  };
  const auto channels = static_cast<std::size_t>(shape.channels());
  members.add([] { return "Course course"; }, [&] { return values.course; });
  members.add_rules(program, shape.march.axes);
  members.add_array("const Real* from", channels, [&](std::size_t place) {
    const ir::Value* const input =
        place < fusion.inputs.size() ? &program[fusion.inputs[place]] : nullptr;
    return input != nullptr ? address_of(values.read(input->slot), input->component) : nullptr;
  });
  members.add_array("Real* to", channels, [&](std::size_t place) {
    return place < program.stores.size() ? address_of(values.written(program.stores[place].field),
                                                      program.stores[place].component)
                                         : nullptr;
  });
  for (const std::size_t slot : fusion.fixed) {
    members.add(
        [&] {
          return fmt::format("const {}* {}", element_name(program, slot),
                             field_identifier(program, slot));
        },
        [&] { return values.read(slot).address(); });
    members.add([&] { return "long long " + field_identifier(program, slot, "stride"); },
                [&] { return component_stride(values.read(slot), program.rank); });
  }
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
