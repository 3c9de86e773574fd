#include "domain/results.hpp"

#include <cmath>
#include <cstring>

#include "kiln/buffer.hpp"
#include "stencil/gradient/views.hpp"

namespace kiln::detail {
namespace {

/// The most totals that each rank gives to one collective.
constexpr std::size_t max_gathered = 1024;

/// Combines two partial results as the kernels do, so a NaN is passed on.
double combined(ir::Op op, double first, double second) {
  const bool takes_second = op == ir::Op::min ? second < first : second > first;
  return op == ir::Op::add ? first + second : takes_second || std::isnan(second) ? second : first;
}

}  // namespace

Results::Results(DomainStep& step, const ArrayCopier& copier, std::deque<BlockPart>& parts,
                 const SharedPoints& points, std::int64_t first_step, std::int64_t steps)
    : step_{step},
      copier_{copier},
      first_step_{first_step},
      steps_{steps},
      totals_(step.program.reductions.size()) {
  for (BlockPart& part : parts) {
    take_totals(part);
    take_rows(part, points);
  }
}

AnyArrayView Results::rows_of(const AnyArrayView& series) const {
  return slice_of(series, series.rank() - 2, first_step_, steps_);
}

void Results::take_totals(BlockPart& part) {
  for (std::size_t slot = 0; slot < totals_.size(); ++slot) {
    const ir::Reduction& reduction = step_.program.reductions[slot];
    std::vector<double> own(reduction.series ? static_cast<std::size_t>(steps_) : 1);
    if (reduction.series) {
      const std::vector bytes = copier_.download(rows_of(part.series()[*reduction.series]));
      std::memcpy(own.data(), bytes.data(), bytes.size());
    } else {
      own[0] = part.bound().step.fetch(copier_.stream, slot);
    }
    std::ranges::transform(totals_[slot], own, own.begin(),
                           std::bind_front(combined, reduction.op));
    totals_[slot] = std::move(own);
  }
}

// A row that is not of points is the same in every part, and the interior has written it.
void Results::take_rows(const BlockPart& part, const SharedPoints& points) {
  for (const ir::Row& row : step_.program.rows) {
    const std::optional<std::size_t> set = step_.program[row.value].points;
    if (!set) {
      continue;
    }
    const AnyArrayView rows = rows_of(part.series()[row.series]);
    const std::vector<std::byte> own = copier_.download(rows);
    std::vector<std::byte>& all = rows_.try_emplace(row.series, own.size()).first->second;
    const auto count = static_cast<std::size_t>(rows.shape()[rows.rank() - 1]);
    const auto steps = static_cast<std::size_t>(steps_);
    const std::size_t size = rows.element().size;
    for (std::size_t point = 0; point < rows.size() / steps; ++point) {
      if (!points.is_owner(part, *set, point)) {
        continue;
      }
      const std::size_t first = (point / count * steps * count) + (point % count);
      for (std::size_t step = 0; step < steps; ++step) {
        const std::size_t at = (first + (step * count)) * size;
        std::memcpy(&all[at], &own[at], size);
      }
    }
  }
}

// Each rank gets the totals of all and takes them in the order of the ranks, so all have the same
// bits, which MPI's own sum does not promise.
void Results::combine() {
  const Communicator& communicator = step_.domain->communicator;
  for (std::size_t slot = 0; slot < totals_.size(); ++slot) {
    for (std::span rest{totals_[slot]}; !rest.empty();) {
      const std::span own = rest.first(std::min(rest.size(), max_gathered));
      rest = rest.subspan(own.size());
      std::vector<double> all(own.size() * static_cast<std::size_t>(communicator.size()));
      std::ranges::copy(own, all.begin() + (std::ssize(own) * communicator.rank()));
      communicator.allreduce_or(std::as_writable_bytes(std::span{all}));
      for (std::size_t at = 0; at < all.size(); ++at) {
        double& total = own[at % own.size()];
        total =
            at < own.size() ? all[at] : combined(step_.program.reductions[slot].op, total, all[at]);
      }
    }
  }
  for (auto& [slot, bytes] : rows_) {
    communicator.allreduce_or(bytes);
  }
}

void Results::deliver() const {
  const Binding& binding = step_.binding;
  step_.totals.clear();
  for (std::size_t slot = 0; slot < totals_.size(); ++slot) {
    const std::span bytes = std::as_bytes(std::span{totals_[slot]});
    step_.totals.push_back(totals_[slot].back());
    if (binding.results[slot] != nullptr) {
      copier_.upload(bytes, ArrayView{binding.results[slot], 1});
    }
    const std::optional<std::size_t> series = step_.program.reductions[slot].series;
    if (!series) {
      continue;
    }
    const AnyArrayView rows = rows_of(binding.series[*series]);
    if (is_same_element(rows.element(), type_of<double>())) {
      copier_.upload(bytes, rows);
    } else {
      const Buffer<double> doubles{copier_.stream, totals_[slot]};
      const AnyArrayView to{rows.address(), rows.element(), steps_, rows.strides()[0]};
      BoundState{*step_.stencil->derive("to[0] = from[0]", {.arithmetic = type_of<double>()}),
                 {{"from", ArrayView{doubles, steps_}}, {"to", to}},
                 {}}
          .run(copier_.stream);
    }
  }
  for (const auto& [slot, bytes] : rows_) {
    copier_.upload(bytes, rows_of(binding.series[slot]));
  }
}

}  // namespace kiln::detail
