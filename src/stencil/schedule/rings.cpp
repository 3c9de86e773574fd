#include "stencil/schedule/rings.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// With a greater reach, a field's planes would not fit in registers.
constexpr int max_ring_reach = 8;
constexpr std::size_t max_ring_bytes = 224 << 10;

Ring measure_ring(const ir::Program& program, const Axes& axes, ir::Id field) {
  Ring ring{field};
  for (const ir::Value& value : program.values) {
    if (value.op == ir::Op::read && value.operands[0] == field) {
      const ir::Offset offset = along(axes, value.offset);
      for (std::size_t place = 0; place < 3; ++place) {
        ring.reach[place].widen({-offset[place], offset[place]});
      }
      ring.around.widen(offset[0] != 0 || offset[1] != 0 ? Reach{-offset[2], offset[2]} : Reach{});
    }
  }
  return ring;
}

bool can_have_ring(const ir::Program& program, const Layouts& layouts, const Ring& ring) {
  const std::size_t slot = program[ring.value].slot;
  const Layouts::Field& array = layouts.fields[slot];
  return program.fields[slot].element == program.real() && array.lanes == 1 &&
         layouts.x_strides[array.layout] == 1 &&
         std::ranges::all_of(ring.reach, [](const Reach& reach) {
           return std::max(reach.before, reach.after) <= max_ring_reach;
         });
}

/// The size of the device's `Ring::SharedStorage`.
std::size_t storage_size(const Ring& ring, const Tiling& tiling, int ahead, std::size_t word) {
  const auto& [x, y, z] = ring.reach;
  const std::int64_t width = tiling.cells.x;
  const std::int64_t pitch =
      divide_up(x.before, width) + tiling.threads.x + divide_up(x.after, width);
  const std::int64_t rows = (std::int64_t{tiling.cells.y} * tiling.threads.y) + y.both();
  const std::int64_t slots = z.after - ring.around.after + 1 + ahead;
  const std::int64_t bytes = slots * rows * pitch * width * static_cast<std::int64_t>(word);
  return static_cast<std::size_t>(divide_up(bytes, 16) * 16);
}

}  // namespace

int Rings::warm_up() const {
  int rounds = 0;
  for (const Ring& ring : fields) {
    rounds = std::max(rounds, ring.reach[2].both());
  }
  return rounds;
}

const Ring* Rings::find(ir::Id value) const {
  const auto found = std::ranges::find(fields, value, &Ring::value);
  return found != fields.end() ? &*found : nullptr;
}

Rings find_rings(const ir::Program& program, const Layouts& layouts, const Tiling& tiling) {
  Rings rings;
  for (ir::Id id = 0; is_marched(tiling) && id < program.values.size(); ++id) {
    if (program[id].op != ir::Op::field) {
      continue;
    }
    const Ring ring = measure_ring(program, layouts.axes, id);
    const std::size_t bytes = storage_size(ring, tiling, rings.ahead, program.real().size);
    if (can_have_ring(program, layouts, ring) && rings.shared_memory + bytes <= max_ring_bytes) {
      rings.fields.push_back(ring);
      rings.shared_memory += bytes;
    }
  }
  return rings;
}

}  // namespace kiln::detail
