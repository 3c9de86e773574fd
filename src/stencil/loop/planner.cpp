#include "stencil/loop/planner.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "stencil/loop/pass.hpp"

namespace kiln::detail {
namespace {

// Times are in seconds. The constants were fitted on an H200.
constexpr double launch_time = 3.5e-6;
constexpr double node_time = 1.3e-6;
constexpr int registers_per_multiprocessor = 65536;

/// What the model needs to know of a device. The numbers are `CUdevice_attribute`s.
struct Machine {
  explicit Machine(Device device)
      : multiprocessors{device.multiprocessor_count()},
        clock{1e3 * std::max(device.attribute(13), 100'000)},
        bandwidth{0.88 * 2e3 * std::max(device.attribute(36), 100'000) *
                  std::max(device.attribute(37), 64) / 8},
        cache_size{static_cast<double>(device.attribute(38))},
        double_cost{static_cast<double>(std::max(device.attribute(87), 2))},
        shared_memory{static_cast<std::size_t>(device.attribute(97))} {}

  int multiprocessors;
  double clock;
  double bandwidth;
  double cache_size;
  double double_cost;  ///< In operations on floats.
  std::size_t shared_memory;
};

/// The time to move `bytes` in all, to and from arrays that take `footprint`.
double memory_time(double bytes, double footprint, const Machine& machine) {
  return bytes / machine.bandwidth / (footprint < machine.cache_size / 2 ? 1.5 : 1);
}

double cells_of(const Box& box) {
  double cells = 1;
  for (std::size_t axis = 0; axis < box.end.size(); ++axis) {
    cells *= static_cast<double>(box.end[axis] - box.begin[axis]);
  }
  return cells;
}

double fixed_bytes(const Fusion& fusion) {
  double bytes = 0;
  for (const Symbol* field : fusion.fixed) {
    bytes +=
        static_cast<double>(fusion.plan.fields[field->slot].size) * std::max(field->components, 1);
  }
  return bytes;
}

double sweep_time(const Fusion& fusion, const Machine& machine) {
  const double word = fusion.plan.is_double ? 8 : 4;
  double bytes = fixed_bytes(fusion);
  for (const Fusion::Channel& channel : fusion.channels) {
    bytes += channel.value->written.empty() ? word : 2 * word;
  }
  const double cells = cells_of(fusion.binding.box);
  const double arithmetic = cells * fusion.operations *
                            (fusion.plan.is_double ? machine.double_cost : 1) /
                            (128 * 0.7 * machine.multiprocessors * machine.clock);
  return std::max(memory_time(cells * bytes, cells * bytes, machine), arithmetic);
}

/// What one thread does in one step at one plane, in instructions.
struct Effort {
  explicit Effort(const PassShape& shape) {
    const auto& [x, y, z] = shape.axes;
    const int words = shape.plan.is_double ? 2 : 1;
    for (const PassShape::Level& level : shape.levels) {
      const int rows = (std::popcount(level.sides) * y.cells) +
                       (std::popcount(level.corners) * (y.before + y.after));
      const int shared_rows =
          (std::popcount(level.crosses) + (level.crosses != 0 ? 1 : 0)) * (y.before + y.after);
      const int planes = shape.is_running_sum ? z.before + z.after : level.ages - 1;
      exchanges += words * ((rows * (x.before + x.after)) + (shared_rows * x.cells));
      others += words * ((rows * (x.before + x.after)) + (shared_rows * x.cells / 4.0));
      others += shape.is_running_sum ? 0 : words * planes * shape.cells() / (2.0 * shape.unroll);
      registers += words * shape.cells() * ((shape.depth * planes) + 2);
      registers += words * ((std::popcount(level.crosses) * (y.before + y.after) * x.cells) + rows);
    }
    const auto fixed = static_cast<double>(shape.fusion.fixed_reads);
    exchanges += fixed * words * shape.cells();
    others += fixed * (4 + (2.0 * shape.cells() / shape.pack));
    registers +=
        30 + (shape.cells() / shape.pack) + static_cast<int>(2 * fixed * words * shape.cells());
    arithmetic = shape.fusion.operations * shape.cells();
  }

  double arithmetic = 0;
  double exchanges = 0;  ///< Words through the path that shuffles, shared memory and L1 share.
  double others = 0;
  int registers = 0;
};

/// The time for each step. Nothing if the shape does not fit.
std::optional<double> pass_time(const PassShape& shape, const Machine& machine) {
  const Fusion& fusion = shape.fusion;
  const Effort effort{shape};
  const int warps = shape.threads() / 32;
  const int quarter = registers_per_multiprocessor / 4 / (32 * ((effort.registers + 7) / 8 * 8));
  const int blocks =
      std::min({4 * quarter / warps, 64 / warps, 32,
                static_cast<int>((machine.shared_memory + 1024) / (shape.shared_memory + 1024))});
  const double code_size = (effort.arithmetic + effort.others) *
                           (shape.is_resident ? 1 : shape.depth * (shape.unroll + 1));
  if (effort.registers > 250 || blocks < 1 || code_size > 12'000) {
    return std::nullopt;
  }
  const Cut cut = cut_columns(shape, blocks * machine.multiprocessors);
  const auto& [x, y, z] = shape.axes;
  const double busy = warps * std::min<double>(blocks, std::ceil(static_cast<double>(cut.blocks) /
                                                                 machine.multiprocessors));
  const double arithmetic = effort.arithmetic * (fusion.plan.is_double ? machine.double_cost : 1);
  const double overhead =
      (25.0 + (6.0 * shape.cells() / shape.pack * static_cast<double>(shape.levels.size()))) /
      shape.depth;
  const double issue = std::max(arithmetic + (0.4 * (effort.others + overhead)),
                                effort.arithmetic + effort.others + overhead);
  const double throughput = std::max(issue * std::ceil(busy / 4), effort.exchanges * busy);
  const double latency = shape.has_barrier_each_step() ? 90 : 25;
  const double planes = shape.is_resident ? std::ceil(cut.rounds / 2) : cut.rounds;
  const double compute =
      planes * shape.depth * (throughput + (busy > 8 && blocks > 1 ? 0 : latency)) / machine.clock;

  const double state_bytes =
      (fusion.plan.is_double ? 8.0 : 4.0) * static_cast<double>(shape.levels.size());
  const double cells = static_cast<double>(x.extent) * y.extent * z.extent;
  const double read =
      static_cast<double>(cut.blocks) * shape.threads() * shape.cells() * (cut.length + z.halo);
  const double footprint = cells * ((2 * state_bytes) + fixed_bytes(fusion));
  const double memory = memory_time(
      footprint + (0.5 * (read - cells) * (state_bytes + fixed_bytes(fusion))), footprint, machine);
  const double both = std::pow(std::pow(compute, 3) + std::pow(memory, 3), 1.0 / 3);
  return std::max(both + launch_time - 0.5e-6, launch_time) / shape.depth;
}

std::vector<LoopPlan> all_pass_plans(const Fusion& fusion) {
  const unsigned width = fusion.plan.is_double ? 2 : 4;
  const std::size_t rank = fusion.analysis.rank;
  std::vector<LoopPlan> plans;
  const auto add = [&](LoopMethod method, const std::vector<int>& depths,
                       const std::vector<Dim3>& cells, const std::vector<Dim3>& threads) {
    for (const int depth : depths) {
      for (const Dim3 each : cells) {
        for (const Dim3 block : threads) {
          plans.push_back({method, depth, {each, block}});
        }
      }
    }
  };
  if (rank == 1) {
    add(LoopMethod::resident, {4, 8, 16, 32, 64}, {2 * width, 4 * width, 8 * width}, {32});
  } else if (rank == 2) {
    add(LoopMethod::fused, {2, 3, 4, 6, 8, 12, 16, 24},
        {width / 2, width, 2 * width, 3 * width, 4 * width}, {32});
    add(LoopMethod::resident, {4, 8, 12, 16, 24, 32},
        {{width, 1}, {width, 2}, {width, 4}, {2 * width, 2}, {2 * width, 4}},
        {{16, 16}, {16, 32}, {32, 8}, {32, 16}, {32, 32}});
  } else {
    add(LoopMethod::fused, {2, 3, 4, 6},
        {{width, 1},
         {width, 2},
         {width, 3},
         {width, 4},
         {width, 6},
         {2 * width, 2},
         {2 * width, 3}},
        {{32, 4}, {32, 8}, {32, 12}, {32, 16}, {16, 8}, {16, 16}, {16, 24}, {16, 32}});
  }
  return plans;
}

constexpr auto method_names =
    std::to_array<std::string_view>({"sweeps", "graph", "fused", "resident"});

}  // namespace

std::vector<LoopPlan> rank_plans(const Fusion& fusion, Device device, bool may_fuse) {
  const Machine machine{device};
  const double sweep = sweep_time(fusion, machine);
  std::vector<std::pair<double, LoopPlan>> timed{{std::max(sweep + 2e-6, launch_time), {}}};
  if (sweep < 10e-6) {
    timed.emplace_back(sweep + node_time, LoopPlan{LoopMethod::graph});
  }
  // A pass must promise a clear gain, as the model is only so good.
  constexpr double caution = 1.2;
  for (const LoopPlan& plan :
       may_fuse&& fusion.obstacle.empty() ? all_pass_plans(fusion) : std::vector<LoopPlan>{}) {
    const PassShape shape{fusion, plan};
    if (const auto time = shape.obstacle.empty() ? pass_time(shape, machine) : std::nullopt) {
      timed.emplace_back(caution * *time, plan);
    }
  }
  std::ranges::stable_sort(timed, {}, [](const auto& each) { return each.first; });
  std::vector<LoopPlan> plans(timed.size());
  std::ranges::transform(timed, plans.begin(), [](const auto& each) { return each.second; });
  return plans;
}

std::string obstacle_to(const LoopPlan& plan, const Fusion& fusion, Device device) {
  if (!uses_passes(plan)) {
    return {};
  }
  const PassShape shape{fusion, plan};
  if (const std::size_t room = Machine{device}.shared_memory;
      shape.obstacle.empty() && shape.shared_memory > room) {
    return fmt::format("it needs {} bytes of shared memory, and the device has {}",
                       shape.shared_memory, room);
  }
  return shape.obstacle;
}

Variant to_variant(const LoopPlan& plan) {
  Variant variant{{{"method", std::string{to_string(plan.method)}}}};
  if (const auto& [cells, threads, min_blocks] = plan.tiling; uses_passes(plan)) {
    variant.values.insert(variant.values.end(), {{"depth", plan.depth},
                                                 {"cells_x", cells.x},
                                                 {"cells_y", cells.y},
                                                 {"threads_x", threads.x},
                                                 {"threads_y", threads.y},
                                                 {"min_blocks", min_blocks}});
  }
  return variant;
}

std::optional<LoopPlan> to_plan(const Variant& variant) try {
  const auto* const name = std::ranges::find(method_names, variant.text("method"));
  LoopPlan plan{static_cast<LoopMethod>(name - method_names.begin())};
  if (uses_passes(plan)) {
    plan.depth = static_cast<int>(variant["depth"]);
    plan.tiling = {{variant["cells_x"], variant["cells_y"]},
                   {variant["threads_x"], variant["threads_y"]},
                   static_cast<int>(variant["min_blocks"])};
  }
  return name != method_names.end() ? std::optional{plan} : std::nullopt;
} catch (const ArgumentError&) {
  return std::nullopt;
}

}  // namespace kiln::detail

std::string_view kiln::to_string(LoopMethod method) noexcept {
  return detail::method_names[static_cast<std::size_t>(method) % detail::method_names.size()];
}

std::string kiln::to_string(const LoopPlan& plan) {
  const auto& [cells, threads, min_blocks] = plan.tiling;
  return !detail::uses_passes(plan)
             ? std::string{to_string(plan.method)}
             : fmt::format("{}, depth {}, cells {}x{}, threads {}x{}, min_blocks {}",
                           to_string(plan.method), plan.depth, cells.x, cells.y, threads.x,
                           threads.y, min_blocks);
}
