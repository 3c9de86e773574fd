#include "stencil/run/pass_tables.hpp"

#include <algorithm>

#include "kiln/launch.hpp"
#include "stencil/codegen/emit.hpp"

namespace kiln::detail {
namespace {

/// The tables take no more than this, unless a single pass needs more.
constexpr std::int64_t max_table_bytes = 16 << 20;
constexpr std::int64_t max_table_rows = 512;

}  // namespace

PassTables::PassTables(StreamRef stream, BoundState& bound, const TablePlan& plan, int depth,
                       std::int64_t warps)
    : indices_{bound.indices}, plan_{plan} {
  if (!plan.is_used()) {
    return;
  }
  const std::vector<KernelCode> codes = emit_tables(plan);
  const std::string source = assemble_source(plan.program, codes);
  for (const KernelCode& code : codes) {
    kernels_.push_back(bound.stencil->kernel(source, 0, code.name.c_str(), stream.device()));
  }
  const std::int64_t entry_bytes = bound.bound.batch_size() * (plan.program.is_double ? 8 : 4);
  std::int64_t row_bytes = 1 + (8 * warps * std::ssize(plan.reductions));
  for (const TablePlan::Table& table : plan.tables) {
    tables_.points.push_back({indices_.marked(stream, table), nullptr, 0});
    row_bytes += tables_.points.back().index.count * entry_bytes;
  }
  rows_ = depth *
          std::max<std::int64_t>(std::min(max_table_bytes / row_bytes, max_table_rows) / depth, 1);
  const auto allocate = [&](std::int64_t bytes) {
    return workspaces_.emplace_back(stream, static_cast<std::size_t>(rows_ * bytes / 8) + 1).data();
  };
  for (Tables::Table& table : tables_.points) {
    table.values = allocate(table.index.count * entry_bytes);
    table.rows = rows_;
  }
  while (tables_.partials.size() < plan.reductions.size()) {
    tables_.partials.push_back({allocate(8 * warps), warps});
  }
}

void PassTables::launch(StreamRef stream, const Group& group, const Kernel& kernel,
                        const Binding& binding, std::int64_t steps) {
  const std::optional<std::size_t> table =
      group.program.stores.empty() ? std::nullopt
                                   : table_of(group.program[group.program.stores[0].value]);
  SweepArguments arguments = pack_point_arguments(
      group, {binding, table ? tables_.points[*table].index : PointIndex{}, &tables_, steps});
  set_clock(arguments.words, {first_});
  void* const words = arguments.words.data();
  launch_unchecked(stream, {.grid = launch_grid(arguments.blocks, binding), .block = point_threads},
                   kernel, &words);
}

void PassTables::fill(StreamRef stream, const Binding& binding, std::int64_t first,
                      std::int64_t steps) {
  if (!are_marked_) {
    for (const TablePlan::Table& use : std::set(plan_.tables.begin(), plan_.tables.end())) {
      indices_.mark(stream, use);
    }
    are_marked_ = true;
  }
  first_ = first;
  end_ = first + std::min(steps, rows_);
  for (std::size_t place = 0; const Group& group : plan_.before) {
    launch(stream, group, kernels_[place++], binding, end_ - first_);
  }
}

void PassTables::drain(StreamRef stream, const Binding& binding, std::int64_t end) {
  end_ = first_;
  for (std::size_t place = plan_.before.size(); const Group& group : plan_.after) {
    launch(stream, group, kernels_[place++], binding, end - first_);
  }
  if (!plan_.reductions.empty()) {
    Words arguments = pack_totals_arguments(totals_, binding, tables_);
    set_clock(arguments, {first_});
    void* const words = arguments.data();
    launch_unchecked(stream, {.grid = end - first_, .block = finish_threads}, kernels_.back(),
                     &words);
  }
  for (Workspace& workspace : workspaces_) {
    workspace.note_use(stream);
  }
}

void PassTables::forget() {
  are_marked_ = false;
  end_ = first_;
}

}  // namespace kiln::detail
