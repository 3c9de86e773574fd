#include "stencil/loop/pass.hpp"

#include <algorithm>

#include "kiln/launch.hpp"
#include "stencil/packing.hpp"
#include "toolkit/driver.hpp"

namespace kiln::detail {
namespace {

/// Beyond any index, with room to add to it.
constexpr int far = 1 << 30;

std::int64_t component_stride(const AnyArrayView& array, std::size_t rank) {
  return array.rank() > rank ? array.strides()[rank] : 0;
}

}  // namespace

// An older driver cannot capture a dependent launch in a graph.
bool overlaps_launches(Device device) {
  return device.compute_capability() >= 90 && driver().version >= CudaVersion{12, 3};
}

Cut cut_columns(const PassShape& shape, int places) {
  const auto& [x, y, z] = shape.axes;
  // In 2-D all the blocks run at once, so the pass would wait for the two slow columns.
  const bool has_slow_ends = y.extent == 1 && x.columns > 8 && x.rule.low != Boundary::wrap;
  const auto warm_up = static_cast<double>(z.halo + shape.stages + 3);
  Cut best{.rounds = std::numeric_limits<double>::max()};
  for (int length = z.extent; length > 0; length = std::min(length - 1, length * 63 / 64)) {
    const std::int64_t parts = divide_up(z.extent, length);
    const auto even = static_cast<int>(divide_up(z.extent, parts));
    const int edge =
        has_slow_ends ? std::max(((even + z.halo) * 3 / 4) - z.halo, (even + 3) / 4) : even;
    const std::int64_t blocks =
        y.columns *
        ((parts * x.columns) + (edge != even ? 2 * (divide_up(z.extent, edge) - parts) : 0));
    if (const double rounds = static_cast<double>(divide_up(blocks, places)) * (even + warm_up);
        rounds < best.rounds) {
      best = {even, edge, blocks, rounds};
    }
  }
  return best;
}

Pass::Pass(const PassShape& shape, Kernel kernel, Device device)
    : fusion_{shape.fusion}, kernel_{std::move(kernel)} {
  const Binding& binding = fusion_.binding;
  course_.stride =
      layout_of(binding.fields[binding.lead], shape.plan, fusion_.analysis.rank).stride;
  for (std::size_t place = 0; place < 3; ++place) {
    const PassShape::Axis& axis = shape.axes[place];
    const std::size_t own = shape.plan.axes[place];
    const bool exists = own < fusion_.analysis.rank;
    const auto [before, after] = reach_along(fusion_.analysis, own);
    const int begin = course_.begin[place] = exists ? static_cast<int>(binding.box.begin[own]) : 0;
    const int end = course_.end[place] = exists ? static_cast<int>(binding.box.end[own]) : 1;
    const bool is_endless =
        begin == 0 && end == axis.extent && (!exists || axis.rule.low == Boundary::wrap);
    course_.constants[place] = {axis.rule.low_value, axis.rule.high_value};
    course_.extent[place] = axis.extent;
    course_.plain_begin[place] = is_endless ? -far : std::max(begin, before);
    course_.plain_end[place] = is_endless ? far : std::min(end, axis.extent - after);
  }
  const int active = kernel_.max_active_blocks(device, shape.threads(), shape.shared_memory);
  const Cut cut = cut_columns(shape, std::max(active, 1) * device.multiprocessor_count());
  course_.columns = {shape.axes[0].columns, shape.axes[1].columns};
  course_.length = cut.length;
  course_.edge_length = cut.edge_length;
  config_ = {.grid = cut.blocks,
             .block = shape.threads(),
             .shared_memory = shape.shared_memory,
             .dependent = overlaps_launches(device)};
  // The next pass is placed while this one holds most multiprocessors, so two of its blocks could
  // land on one that is free, unless each asks for half of it. Under wrap, an early start beside
  // this pass gains more than that costs.
  if (const int places = device.multiprocessor_count();
      config_.dependent && shape.has_sides && cut.blocks <= places && 2 * cut.blocks > places) {
    const int half = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / 2;
    config_.shared_memory = std::max(config_.shared_memory, static_cast<std::size_t>(half));
  }
}

void Pass::run(StreamRef stream, const Action& action,
               const std::vector<AnyArrayView>& arrays) const {
  const std::size_t rank = fusion_.analysis.rank;
  Course course = course_;
  course.steps = action.steps;
  std::vector<std::uint64_t> words;
  append_words(words, course);
  for (const auto* const side : {&action.from, &action.to}) {
    for (const Fusion::Channel& channel : fusion_.channels) {
      const AnyArrayView& array = arrays[(*side)[channel.field->slot]];
      append_words(words, static_cast<const char*>(array.address()) +
                              (channel.component * component_stride(array, rank) *
                               static_cast<std::int64_t>(array.element().size)));
    }
  }
  for (const Symbol* field : fusion_.fixed) {
    append_words(words, arrays[field->slot].address());
    append_words(words, component_stride(arrays[field->slot], rank));
  }
  for (const double scalar : fusion_.binding.scalars) {
    append_words(words, scalar);
  }
  void* const arguments = words.data();
  launch_unchecked(stream, config_, kernel_, &arguments);
}

}  // namespace kiln::detail
