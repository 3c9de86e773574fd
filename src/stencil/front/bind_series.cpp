#include "stencil/front/bind_series.hpp"

#include <algorithm>

#include "runtime/overlap.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

/// Kernels number the corners of all of a set's points in 32 bits.
constexpr std::int64_t max_points = 1 << 27;

/// Views `array` with the axes of `batch` and two more, which come from its last `own_rank` axes.
/// `width` is the extent of the second. Nothing if it does not fit; a written array is not
/// broadcast.
std::optional<AnyArrayView> with_two_axes(const AnyArrayView& array, std::size_t own_rank,
                                          const Extents& batch, std::int64_t width,
                                          bool is_written) {
  if (array.rank() < own_rank || array.rank() - own_rank > batch.size()) {
    return std::nullopt;
  }
  std::vector<std::int64_t> shape(array.shape().begin(), array.shape().end());
  std::vector<std::int64_t> strides(array.strides().begin(), array.strides().end());
  shape.insert(shape.end(), 2 - own_rank, 1);
  strides.insert(strides.end(), 2 - own_rank, 0);
  shape.insert(shape.begin(), batch.size() + 2 - shape.size(), 1);
  strides.insert(strides.begin(), shape.size() - strides.size(), 0);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t wanted = axis < batch.size()    ? batch[axis]
                                : axis == batch.size() ? shape[axis]
                                                       : width;
    if (shape[axis] != wanted && (shape[axis] != 1 || is_written)) {
      return std::nullopt;
    }
    strides[axis] = shape[axis] == 1 ? 0 : strides[axis];
    shape[axis] = wanted;
  }
  return AnyArrayView{array.address(), array.element(), shape, strides, array.is_read_only()};
}

std::string batch_text(const Extents& batch) {
  return batch.empty() ? "" : fmt::format(", after the batch's axes {}", to_string(batch));
}

AnyArrayView arranged_points(const ir::Program& program, std::size_t slot, const Binding& binding) {
  const ir::PointSet& set = program.points[slot];
  const AnyArrayView& given = binding.points[slot];
  const Type& element = given.element();
  const auto rank = static_cast<std::int64_t>(program.rank);
  const std::size_t own_rank = rank == 1 && given.rank() == 1 ? 1 : 2;
  const std::optional<AnyArrayView> view =
      with_two_axes(given, own_rank, binding.batch, rank, false);
  if (!view || (own_rank == 2 && given.shape()[given.rank() - 1] != rank)) {
    fail_at(program.file, set.position, "the points {} have the shape {}, but need (count, {}){}",
            set.name, to_string(given.shape()), rank, batch_text(binding.batch));
  }
  const bool is_floating = element.kind == TypeKind::floating && element.size >= 4;
  if (!is_floating && element.kind != TypeKind::signed_integer &&
      element.kind != TypeKind::unsigned_integer) {
    fail_at(program.file, set.position,
            "the points {} are {}, but must be integers, float32 or float64", set.name,
            to_string(element));
  }
  if (length_of(*view) > max_points) {
    fail_at(program.file, set.position, "{} has {} points, but the limit is {}", set.name,
            length_of(*view), max_points);
  }
  for (const ir::Value& value : program.values) {
    if (value.op == ir::Op::scatter && value.slot == slot && is_floating) {
      fail_at(program.file, value.position,
              "the points {} are {}, and one between cells cannot be assigned to; give integers, "
              "or spread with +=",
              set.name, to_string(element));
    }
  }
  return *view;
}

/// How many numbers a row can have: one for each point if all its uses have as many, and else one.
std::int64_t width_of(const ir::Series& series, const Binding& binding) {
  std::set<std::int64_t> counts;
  for (const std::size_t slot : series.points) {
    counts.insert(length_of(binding.points[slot]));
  }
  return counts.size() == 1 && !series.is_single ? *counts.begin() : 1;
}

/// Nothing that a step writes may be the memory of a series or of points, or the other way round.
void check_apart(const ir::Program& program, const Binding& binding) {
  struct Use {
    const ir::Symbol* symbol;
    AnyArrayView array;
    bool is_written;
  };
  std::vector<Use> uses;
  uses.reserve(program.series.size() + program.points.size() + program.fields.size());
  for (std::size_t slot = 0; const ir::Series& series : program.series) {
    uses.push_back({&series, binding.series[slot++], series.is_written});
  }
  for (std::size_t slot = 0; const ir::PointSet& set : program.points) {
    uses.push_back({&set, binding.points[slot++], false});
  }
  const std::size_t own = uses.size();
  for (std::size_t slot = 0; const ir::Field& field : program.fields) {
    uses.push_back({&field, binding.fields[slot++], !field.written.empty()});
  }
  for (const auto& [slot, array] : binding.device_scalars) {
    uses.push_back({&program.scalars[slot], array, false});
  }
  for (std::size_t slot = 0; double* const result : binding.results) {
    uses.push_back(
        {&program.reductions[slot++], ArrayView{result, result != nullptr ? 1 : 0}, true});
  }
  for (std::size_t one = 0; one < own; ++one) {
    for (const Use& other : std::span{uses}.subspan(one + 1)) {
      if ((uses[one].is_written || other.is_written) && may_overlap(uses[one].array, other.array)) {
        fail_at(program.file, uses[one].symbol->position,
                "{} overlaps {}, and one of them is written", uses[one].symbol->name,
                other.symbol->name);
      }
    }
  }
}

}  // namespace

AnyArrayView arranged_series(const ir::Program& program, std::size_t slot, const Binding& binding,
                             const AnyArrayView& given) {
  const ir::Series& series = program.series[slot];
  const bool is_reduced = ir::slot_of(program.reductions, series.name).has_value();
  const Extents batch = is_reduced ? Extents{} : binding.batch;
  const std::int64_t width = width_of(series, binding);
  const std::optional<AnyArrayView> of_numbers =
      with_two_axes(given, 1, batch, width, series.is_written);
  const std::optional<AnyArrayView> of_rows =
      with_two_axes(given, 2, batch, width, series.is_written);
  if (!of_numbers && !of_rows) {
    fail_at(program.file, series.position, "the series {} has the shape {}, but needs {}{}",
            series.name, to_string(given.shape()),
            width == 1          ? "(steps,)"
            : series.is_written ? fmt::format("(steps, {})", width)
                                : fmt::format("(steps,) or (steps, {})", width),
            batch_text(batch));
  }
  if (of_numbers && of_rows && !is_same_array(*of_numbers, *of_rows)) {
    fail_at(program.file, series.position,
            "the series {} has the shape {}, whose last axis could be that of the steps or that of "
            "the points; give it all the batch's axes, and then both of those",
            series.name, to_string(given.shape()));
  }
  return of_rows ? *of_rows : *of_numbers;
}

void arrange_points_and_series(const ir::Program& program, Binding& binding) {
  for (std::size_t slot = 0; slot < program.points.size(); ++slot) {
    binding.points[slot] = arranged_points(program, slot, binding);
  }
  for (std::size_t slot = 0; slot < program.series.size(); ++slot) {
    const ir::Series& series = program.series[slot];
    AnyArrayView& view = binding.series[slot];
    view = arranged_series(program, slot, binding, view);
    if (series.is_written && (view.is_read_only() || may_overlap_itself(view))) {
      fail_at(program.file, series.position,
              "the series {} is written, but its array is read-only, or its rows share elements",
              series.name);
    }
  }
  if (!program.points.empty() || !program.series.empty()) {
    check_apart(program, binding);
  }
}

bool overlaps_series_or_points(const AnyArrayView& array, const Binding& binding) {
  const auto overlaps = [&](const AnyArrayView& other) { return may_overlap(array, other); };
  return std::ranges::any_of(binding.series, overlaps) ||
         std::ranges::any_of(binding.points, overlaps);
}

void require_rows(const ir::Program& program, const Binding& binding, std::int64_t first,
                  std::int64_t steps) {
  if (first > std::numeric_limits<std::int64_t>::max() - steps) {
    fail("{}: {} steps from step {} on are more than can be counted", program.file, steps, first);
  }
  for (std::size_t slot = 0; steps > 0 && slot < program.series.size(); ++slot) {
    if (const std::int64_t rows = length_of(binding.series[slot]);
        first < 0 || first + steps > rows) {
      fail("{}: the series {} has {} row{}, but {} would be taken", program.file,
           program.series[slot].name, rows, rows == 1 ? "" : "s",
           steps == 1 ? fmt::format("step {}", first)
                      : fmt::format("the steps {} to {}", first, first + steps - 1));
    }
  }
}

}  // namespace kiln::detail
