#include "stencil/run/loop_arrays.hpp"

#include <algorithm>

#include "stencil/run/transfer.hpp"

namespace kiln::detail {

LoopArrays::LoopArrays(const BoundState& bound, const Roles& roles, const LoopOptions& options)
    : bound_{bound},
      roles_{roles},
      spares_{bound.stencil->options.name, bound.bound, bound.plans->layouts.width,
              options.spares.empty() ? bound.options.spares : options.spares,
              options.allocate && bound.options.allocate},
      arrays_{bound.bound.fields} {
  for (std::size_t index = 0; index < roles.chains.size(); ++index) {
    const Roles::Chain& chain = roles.chains[index];
    const std::size_t count =
        chain.states.size() - (chain.source && !chain.is_source_shared ? 1 : 0);
    wanted_.insert(wanted_.end(), count, index);
    prototypes_.insert(prototypes_.end(), count, arrays_[chain.states.front()]);
  }
  spares_.accept(prototypes_);
  spares_.accept_rest(bound.plans->scratch_prototypes());
}

std::vector<bool> LoopArrays::rim_readers() const {
  const auto has_rim = [&](const Roles::Chain& chain) {
    return !rim_of(arrays_[chain.states.front()], bound_.bound.box).empty();
  };
  std::vector<bool> readers;
  if (!is_empty(bound_.bound.box) && std::ranges::any_of(roles_.chains, has_rim)) {
    for (const ir::Field& field : bound_.stencil->program.fields) {
      readers.push_back(field.has_neighbours_read || field.is_gathered);
    }
    for (const auto& [source, state] : roles_.rims()) {
      readers[state] = readers[state] || bound_.stencil->program.fields[source].is_gathered;
    }
  }
  return readers;
}

void LoopArrays::add_spares(StreamRef stream, Rotation& rotation) {
  if (arrays_.size() < bound_.bound.fields.size() + wanted_.size()) {
    std::ranges::copy(spares_.take(stream, prototypes_), std::back_inserter(arrays_));
    std::ranges::for_each(wanted_, [&](std::size_t chain) { rotation.add_spare(chain); });
  }
}

std::size_t LoopArrays::number_of(const AnyArrayView& array) {
  const auto number = static_cast<std::size_t>(
      std::ranges::find(arrays_, array.address(), &AnyArrayView::address) - arrays_.begin());
  if (number == arrays_.size()) {
    arrays_.push_back(array);
  }
  return number;
}

void LoopArrays::prepare(StreamRef stream, const Action& action) {
  if (!transfer_) {
    transfer_ = bound_.stencil->kernel(transfer_source(), 0, "transfer", stream.device());
  }
  if (action.kind == Action::Kind::save_rim && !saved_rims_.contains(action.to[0])) {
    std::vector<AnyArrayView> parts = rim_of(arrays_[action.to[0]], bound_.bound.box);
    for (AnyArrayView& part : parts) {
      part = {spares_.allocate(stream, part, part.size()), part.element(), part.shape()};
    }
    saved_rims_.emplace(action.to[0], std::move(parts));
  }
}

void LoopArrays::run(StreamRef stream, const Action& action) {
  const Box& box = bound_.bound.box;
  const auto parts = [&](std::size_t index, bool is_saved) {
    return action.kind == Action::Kind::copy_box || action.kind == Action::Kind::swap_box
               ? std::vector{part_of(arrays_[index], box)}
           : is_saved ? saved_rims_.at(index)
                      : rim_of(arrays_[index], box);
  };
  const std::vector<AnyArrayView> from =
      parts(action.from[0], action.kind == Action::Kind::restore_rim);
  const std::vector<AnyArrayView> to = parts(action.to[0], action.kind == Action::Kind::save_rim);
  ViewPairs pairs;
  for (std::size_t index = 0; index < from.size(); ++index) {
    pairs.emplace_back(from[index], to[index]);
  }
  if (transfer_) {
    transfer(stream, *transfer_, pairs,
             action.kind == Action::Kind::swap_box ? TransferKind::swap : TransferKind::copy);
  }
}

}  // namespace kiln::detail
