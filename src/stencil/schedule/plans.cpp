#include "stencil/schedule/plans.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace kiln::detail {
namespace {

constexpr auto method_names =
    std::to_array<std::string_view>({"sweeps", "graph", "fused", "resident"});

}  // namespace

std::vector<LoopPlan> pass_plans(const ir::Program& program, int min_depth, int max_depth) {
  const unsigned width = program.is_double ? 2 : 4;
  const std::size_t rank = program.rank;
  std::vector<LoopPlan> plans;
  const auto add = [&](LoopMethod method, const std::vector<int>& depths,
                       const std::vector<Dim3>& cells, const std::vector<Dim3>& threads) {
    for (const int depth : depths) {
      for (const Dim3 each : cells) {
        for (const Dim3 block : threads) {
          if (depth >= min_depth && depth <= max_depth) {
            plans.push_back({method, depth, {each, block}});
          }
        }
      }
    }
  };
  if (rank == 1) {
    add(LoopMethod::resident, {1, 4, 8, 16, 32, 64}, {2 * width, 4 * width, 8 * width}, {32});
  } else if (rank == 2) {
    // Pipelines of other lengths load a multiprocessor's four schedulers unevenly.
    add(LoopMethod::fused, {1, 2, 3, 4, 6, 8, 12, 16, 24}, {width, 2 * width, 3 * width, 4 * width},
        {{32, 1}, {32, 2}, {32, 4}});
    add(LoopMethod::resident, {1, 2, 4, 6, 8, 12, 16, 24, 32},
        {{width, 1}, {width, 2}, {width, 3}, {width, 4}, {2 * width, 2}, {2 * width, 4}},
        {{16, 16}, {16, 24}, {16, 32}, {32, 8}, {32, 16}, {32, 32}});
  } else {
    add(LoopMethod::fused, {1, 2, 3, 4, 6},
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

std::vector<LoopPlan> with_tilings(const LoopPlan& plan, const ir::Program& program) {
  std::vector<LoopPlan> plans;
  for (const LoopPlan& each : uses_passes(plan) && plan.tiling == Tiling{}
                                  ? pass_plans(program, 1, 1)
                                  : std::vector<LoopPlan>{}) {
    if (each.method == plan.method || program.rank == 1) {
      plans.push_back({plan.method, plan.depth, each.tiling});
    }
  }
  return plans.empty() ? std::vector{plan} : plans;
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

std::string_view kiln::to_string(Placement placement) noexcept {
  constexpr auto names = std::to_array<std::string_view>({"recomputed", "on_chip", "stored"});
  return names[static_cast<std::size_t>(placement) % names.size()];
}
