#include "stencil/run/point_indices.hpp"

#include "kiln/launch.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/front/bind_series.hpp"

namespace kiln::detail {
namespace {

// The sizes of the device's `Entry` and `Word`.
constexpr std::int64_t entry_size = 16;
constexpr std::int64_t word_size = 8;

}  // namespace

PointIndices::PointIndices(StencilState& stencil, const StepPlans& plans, const Binding& binding)
    : stencil_{stencil}, program_{plans.program}, axes_{plans.layouts.axes}, binding_{binding} {
  for (const ir::Value& value :
       program_.points.empty() ? std::span<const ir::Value>{} : program_.values) {
    if (value.is_scatter()) {
      scattered_.insert(value.slot);
    }
  }
}

void* PointIndices::allocate(StreamRef stream, std::int64_t bytes) {
  const auto count = static_cast<std::size_t>(bytes * binding_.batch_size() / 8) + 1;
  return workspaces_.emplace_back(stream, count).data();
}

PointIndices::Index& PointIndices::index_of(StreamRef stream, const Use& use) {
  const Device device = stream.device();
  const std::tuple key{use.points, use.is_gathered, device.id()};
  if (const auto found = indices_.find(key); found != indices_.end()) {
    workspaces_.front().require_usable();
    return found->second;
  }
  const KernelCode code = emit_order(program_, use.points, binding_.batch.size());
  const Kernel kernel =
      stencil_.kernel(assemble_source(program_, {&code, 1}), 0, code.name.c_str(), device);
  const auto extent = [&](std::size_t place) {
    return place < program_.rank ? binding_.grid[axes_[place]] : 1;
  };
  PointIndex on_device{
      .count = length_of(binding_.points[use.points]) * corners_of(program_, use.points),
      .pitch = 32 * divide_up(extent(0), 32),
      .rows = extent(1)};
  on_device.entries = allocate(stream, on_device.count * entry_size);
  void* const other = on_device.count > Ordering::first_run
                          ? allocate(stream, on_device.count * entry_size)
                          : nullptr;
  return indices_.emplace(key, Index{kernel, on_device, other}).first->second;
}

PointIndex PointIndices::sorted(StreamRef stream, const Use& use) {
  return index_of(stream, use).on_device;
}

PointIndex PointIndices::marked(StreamRef stream, const Use& use) {
  PointIndex& on_device = index_of(stream, use).on_device;
  if (on_device.gaps == nullptr) {
    const std::size_t rank = program_.rank;
    const std::int64_t planes = rank > 1 ? binding_.grid[axes_[rank - 1]] : 1;
    const std::int64_t words = on_device.pitch / 32 * on_device.rows * (rank == 3 ? planes : 1);
    on_device.words = allocate(stream, words * word_size);
    on_device.gaps = allocate(stream, planes * 4);
    on_device.word_count = words;
    on_device.plane_count = planes;
  }
  return on_device;
}

void PointIndices::launch(StreamRef stream, const Use& use, const Ordering& job,
                          std::int64_t threads) {
  Words arguments = pack_order_arguments(binding_, axes_, use.points, job);
  void* const words = arguments.data();
  launch_unchecked(
      stream,
      {.grid = launch_grid(divide_up(threads, point_threads), binding_), .block = point_threads},
      index_of(stream, use).kernel, &words);
}

void PointIndices::sort(StreamRef stream, const Use& use) {
  const Index& index = index_of(stream, use);
  const std::int64_t count = index.on_device.count;
  Ordering job{.index = index.on_device, .keeps_parts = use.is_gathered ? 1 : 0};
  void* other = index.other_entries;
  for (std::int64_t run = Ordering::first_run; run < count; run *= Ordering::ways) {
    std::swap(job.index.entries, other);  // So that the last merge ends in `on_device`.
  }
  launch(stream, use, job, count);
  job.task = Ordering::Task::merge_runs;
  for (job.run = Ordering::first_run; job.run < count; job.run *= Ordering::ways) {
    std::swap(job.index.entries, other);
    job.unmerged = other;
    launch(stream, use, job, count);
  }
}

void PointIndices::sort_scattered(StreamRef stream) {
  for (const std::size_t points : scattered_) {
    sort(stream, {points, false});
  }
}

void PointIndices::mark(StreamRef stream, const Use& use) {
  if (use.is_gathered) {
    sort(stream, use);
  }
  const PointIndex on_device = marked(stream, use);
  launch(stream, use, {.index = on_device, .task = Ordering::Task::mark_cells},
         on_device.word_count);
}

void PointIndices::note_use(StreamRef stream) {
  for (Workspace& workspace : workspaces_) {
    workspace.note_use(stream);
  }
}

}  // namespace kiln::detail
