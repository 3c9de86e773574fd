#include "stencil/gradient/array_work.hpp"

#include "stencil/gradient/views.hpp"
#include "stencil/run/bound_state.hpp"
#include "stencil/run/transfer.hpp"

namespace kiln::detail {
namespace {

void move_cells(StencilState& stencil, StreamRef stream, const AnyArrayView& from,
                const AnyArrayView& to, TransferKind motion) {
  transfer(stream, stencil.kernel(transfer_source(), 0, "transfer", stream.device()), {{from, to}},
           motion);
}

}  // namespace

void ArrayWork::assign(const AnyArrayView& from, const AnyArrayView& to) const {
  if (to.empty() || (from.address() == to.address() && has_layout_of(from, to))) {
    return;
  }
  if (has_layout_of(from, to) && is_dense(to)) {
    kiln::copy(stream_, memory_of(from), memory_of(to));
  } else if (is_same_element(from.element(), to.element())) {
    move_cells(stencil_, stream_, from, to, TransferKind::copy);
  } else {
    const auto with_axis = [](const AnyArrayView& array) {
      return array.rank() > 0 ? array : repeated(array, 0, 1);
    };
    run("to[0] = from[0]", {{"from", with_axis(from)}, {"to", with_axis(to)}});
  }
}

void ArrayWork::clear(const AnyArrayView& array) const {
  if (array.empty()) {
    return;
  }
  if (is_dense(array)) {
    kiln::fill(stream_, memory_of(array), std::byte{});
  } else {
    run("to[0] = 0", {{"to", array}});
  }
}

// Halving keeps the order of the sums fixed, and their rounding errors small.
void ArrayWork::add_up(AnyArrayView terms, AnyArrayView to) const {
  if (terms.empty()) {
    return;
  }
  for (std::size_t axis = 0; axis < to.rank(); ++axis) {
    for (std::int64_t count = to.shape()[axis]; to.strides()[axis] == 0 && count > 1;) {
      const std::int64_t half = count / 2;
      count -= half;
      move_cells(stencil_, stream_, slice_of(terms, axis, count, half),
                 slice_of(terms, axis, 0, half), TransferKind::add);
      terms = slice_of(terms, axis, 0, count);
      to = slice_of(to, axis, 0, count);
    }
  }
  move_cells(stencil_, stream_, terms, to, TransferKind::add);
}

void ArrayWork::run(const std::string& text, std::vector<StencilArgument> arguments,
                    StencilOptions options, std::optional<Box> box) const {
  const std::shared_ptr<StencilState> derived = stencil_.derive(text, std::move(options));
  BoundState{*derived, std::move(arguments), {.box = box}}.run(stream_);
}

}  // namespace kiln::detail
