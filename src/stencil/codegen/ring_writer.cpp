#include "stencil/codegen/ring_writer.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// Unrolling a march spares moves from register to register, and spares them all if it covers every
/// plane that is kept. A sweep with one ring is unrolled that far if that makes no more than
/// `max_unrolled_values`. Any other is unrolled by at most `capped_ring_unroll`.
constexpr std::size_t max_unrolled_values = 4000;
constexpr int capped_ring_unroll = 3;

std::string reach_name(const Reach& reach) {
  return fmt::format("Reach<{}, {}>", reach.before, reach.after);
}

}  // namespace

void RingWriter::declare_types(const std::function<std::size_t(const ir::Value&)>& rule_of) const {
  std::string members;
  for (std::size_t number = 0; const auto& [value, reach, around] : rings_.fields) {
    out_("using Ring{} = Ring<Tile, Rule{}, Real, {}, {}, {}, {}, {}>;", number,
         rule_of(group_.program[value]), reach_name(reach[0]), reach_name(reach[1]),
         reach_name(reach[2]), reach_name(around), rings_.ahead);
    members += fmt::format("  Ring{0}::SharedStorage storage{0};\n", number++);
  }
  if (!members.empty()) {
    out_("\nstruct Shared {{\n{}}};", members);
    out_("static_assert(sizeof(Shared) <= {}, \"more than the launch gives\");",
         rings_.shared_memory);
  }
}

void RingWriter::open_march() const {
  const ir::Program& program = group_.program;
  for (std::size_t number = 0; const Ring& ring : rings_.fields) {
    const ir::Value& field = program[ring.value];
    out_(
        "  Ring{0} ring{0}{{tile, arguments.layouts[{1}], arguments.{2}, {3},\n"
        "              static_cast<Shared*>(shared_memory())->storage{0}}};",
        number++, group_.layouts.fields[field.slot].layout, field_identifier(program, field.slot),
        field.component);
  }
  out_("#pragma unroll\n  for (int early = 0; early < {}; ++early) {{", rings_.ahead);
  fetch("    ");
  const int rounds = rings_.warm_up() + 1;
  const std::size_t values = program.values.size() * group_.tiling.cells.x * group_.tiling.cells.y *
                             static_cast<std::size_t>(rounds);
  out_("  }}\n  while (tile.has_planes())");
  out_("#pragma unroll\n  for (int turn = 0; turn < {}; ++turn, tile.move_on()) {{",
       rings_.fields.size() == 1 && values <= max_unrolled_values
           ? rounds
           : std::min(rounds, capped_ring_unroll));
  out_("    await_copies<{}>();\n    __syncthreads();", rings_.ahead - 1);
  fetch("    ");
  for (std::size_t number = 0; number < rings_.fields.size(); ++number) {
    out_("    ring{}.advance();", number);
  }
  // A branch costs registers, so it is left out unless a thread reads memory for itself.
  if (std::ranges::count(program.values, ir::Op::field, &ir::Value::op) >
      std::ssize(rings_.fields)) {
    out_("    if (!tile.is_active()) {{\n      continue;\n    }}");
  }
}

void RingWriter::fetch(std::string_view indent) const {
  for (std::size_t number = 0; number < rings_.fields.size(); ++number) {
    out_("{}ring{}.fetch();", indent, number);
  }
  out_("{}commit_copies();", indent);
}

}  // namespace kiln::detail
