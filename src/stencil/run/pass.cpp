#include "stencil/run/pass.hpp"

#include <algorithm>

#include "kiln/launch.hpp"
#include "stencil/run/device_model.hpp"
#include "toolkit/driver.hpp"

namespace kiln::detail {
namespace {

/// Beyond any index, with room to add to it.
constexpr int far = 1 << 30;
constexpr std::size_t max_packed = 16;

}  // namespace

Pass::Pass(const MarchShape& shape, Kernel kernel, Device device)
    : shape_{shape}, kernel_{std::move(kernel)} {
  const ir::Program& program = shape.fusion.program;
  const Binding& binding = shape.fusion.binding;
  grid_.stride =
      layout_of(binding.fields[shape.fusion.reference_field], shape.march.axes, program.rank)
          .stride;
  for (std::size_t place = 0; place < 3; ++place) {
    const MarchShape::Axis& axis = shape.axes[place];
    const std::size_t own = shape.march.axes[place];
    const bool exists = own < program.rank;
    grid_.begin[place] = exists ? static_cast<int>(binding.box.begin[own]) : 0;
    grid_.end[place] = exists ? static_cast<int>(binding.box.end[own]) : 1;
    grid_.extent[place] = axis.extent;
    grid_.interior_begin[place] = axis.edges ? axis.edges->before : -far;
    grid_.interior_end[place] = axis.edges ? axis.extent - axis.edges->after : far;
  }
  const int active = kernel_.max_active_blocks(device, shape.threads(), shape.shared_memory);
  const ColumnSplit split =
      split_columns(shape, std::max(active, 1) * device.multiprocessor_count());
  grid_.columns = {shape.axes[0].columns, shape.axes[1].columns};
  grid_.length = split.length;
  grid_.edge_length = split.edge_length;
  config_ = {.grid = launch_grid(split.blocks, binding),
             .block = shape.threads(),
             .shared_memory = shape.shared_memory,
             .dependent = overlaps_launches(device)};
  // The next pass is placed while this one holds most multiprocessors, so two of its blocks could
  // land on one that is free, unless each asks for half of it.
  if (const int multiprocessors = device.multiprocessor_count();
      config_.dependent && binding.batch.empty() && split.blocks <= multiprocessors &&
      2 * split.blocks > multiprocessors) {
    const int half = device.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / 2;
    config_.shared_memory = std::max(config_.shared_memory, static_cast<std::size_t>(half));
  }
}

std::int64_t Pass::warps() const {
  return config_.grid.x * shape_.fusion.binding.batch_size() *
         (shape_.threads() / shape_.pipeline_warps / 32);
}

void Pass::run(StreamRef stream, const Action& action, const std::vector<AnyArrayView>& arrays,
               const Binding& binding, const Tables& tables, const Clock& clock) {
  const std::vector<double>& scalars = binding.scalars;
  if (packed_.size() > max_packed ||
      !std::ranges::equal(std::as_bytes(std::span{scalars}),
                          std::as_bytes(std::span{packed_scalars_}))) {
    packed_.clear();
    packed_scalars_ = scalars;
  }
  auto found = std::ranges::find(packed_, action, &std::pair<Action, Words>::first);
  if (found == packed_.end()) {
    const Fusion& fusion = shape_.fusion;
    const std::vector<double> weights =
        shape_.march.is_running_sum && fusion.sum && fusion.sum->uses_scalars()
            ? fusion.sum->weights(fusion.program, scalars)
            : std::vector<double>{};
    MarchValues values{
        grid_,
        [&](std::size_t field) -> const AnyArrayView& { return arrays[action.from[field]]; },
        [&](std::size_t field) -> const AnyArrayView& { return arrays[action.to[field]]; },
        scalars,
        weights,
        binding.series,
        &tables};
    values.grid.steps = action.steps;
    found = packed_.emplace(found, action, pack_march_arguments(shape_, values));
  }
  launch(stream, found->second, clock, false);
}

void Pass::run(StreamRef stream, int steps, const std::vector<AnyArrayView>& arrays,
               const Binding& binding, const Clock& clock) const {
  const auto array_of = [&](std::size_t field) -> const AnyArrayView& { return arrays[field]; };
  MarchValues values{grid_, array_of, array_of, binding.scalars, {}, binding.series};
  values.grid.steps = steps;
  Words arguments = pack_march_arguments(shape_, values);
  launch(stream, arguments, clock, steps == 0);
}

void Pass::launch(StreamRef stream, Words& arguments, const Clock& clock, bool is_idle) const {
  if (has_clock_) {
    set_clock(arguments, clock);
  }
  void* const words = arguments.data();
  LaunchConfig config = config_;
  // An idle pass never waits for the previous kernel.
  config.dependent = config.dependent && !is_idle;
  launch_unchecked(stream, config, kernel_, &words);
}

}  // namespace kiln::detail
