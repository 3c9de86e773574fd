#include "stencil/loop/loop_arrays.hpp"

#include <algorithm>
#include <bit>

#include "runtime/overlap.hpp"
#include "stencil/loop/transfer.hpp"
#include "support/fail.hpp"

namespace kiln::detail {

LoopArrays::LoopArrays(const Sweep& sweep, const Roles& roles, const LoopOptions& options)
    : sweep_{sweep},
      roles_{roles},
      may_allocate_{options.allocate},
      arrays_{sweep.binding().fields} {
  for (std::size_t index = 0; index < roles.chains.size(); ++index) {
    const Roles::Chain& chain = roles.chains[index];
    wanted_.insert(wanted_.end(),
                   chain.states.size() - (chain.source && !chain.is_source_shared ? 1 : 0), index);
  }
  for (const AnyArrayView& spare :
       std::span{options.spares}.first(std::min(options.spares.size(), wanted_.size()))) {
    check_spare(spare, given_.size());
    given_.push_back(spare);
  }
}

const AnyArrayView& LoopArrays::model_for(std::size_t spare) const {
  return arrays_[roles_.chains[wanted_[spare]].states.front()];
}

void LoopArrays::check_spare(const AnyArrayView& spare, std::size_t index) const {
  const AnyArrayView& model = model_for(index);
  const std::size_t alignment = sweep_.plan().width * model.element().size;
  const auto overlaps = [&](const AnyArrayView& other) { return may_overlap(spare, other); };
  if (spare.shape() != model.shape() || spare.strides() != model.strides() ||
      spare.is_read_only() || spare.element().kind != model.element().kind ||
      spare.element().size != model.element().size ||
      std::bit_cast<std::size_t>(spare.address()) % alignment != 0) {
    fail(
        "{}: spare array {} must be a writable {} array of the shape {} and the strides {}, "
        "aligned to {} bytes",
        sweep_.stencil()->options.name, index + 1, to_string(model.element()),
        to_string(model.shape()), to_string(model.strides()), alignment);
  }
  if (std::ranges::any_of(arrays_, overlaps) || std::ranges::any_of(given_, overlaps)) {
    fail("{}: spare array {} overlaps another of the loop's arrays", sweep_.stencil()->options.name,
         index + 1);
  }
}

std::vector<bool> LoopArrays::rim_readers() const {
  const auto has_rim = [&](const Roles::Chain& chain) {
    return !rim_of(arrays_[chain.states.front()], sweep_.binding().box).empty();
  };
  std::vector<bool> readers;
  if (!sweep_.binding().is_empty() && std::ranges::any_of(roles_.chains, has_rim)) {
    for (const Symbol* field : sweep_.stencil()->analysis.all(Symbol::Role::field)) {
      readers.push_back(field->has_neighbours_read());
    }
  }
  return readers;
}

char* LoopArrays::allocate(StreamRef stream, const AnyArrayView& array, std::size_t count) {
  return reinterpret_cast<char*>(
      workspaces_.emplace_back(stream, (count * array.element().size / 8) + 1).data());
}

void LoopArrays::add_spares(StreamRef stream, Rotation& rotation) {
  for (std::size_t index = arrays_.size() - sweep_.binding().fields.size(); index < wanted_.size();
       ++index) {
    const AnyArrayView model = model_for(index);
    const Span span = span_of(model);
    const std::int64_t before = (3 - span.first) / 4 * 4;  // It keeps the first cell aligned.
    arrays_.push_back(
        index < given_.size()
            ? given_[index]
            : AnyArrayView{
                  allocate(stream, model, static_cast<std::size_t>(before + span.last + 1)) +
                      (static_cast<std::size_t>(before) * model.element().size),
                  model.element(), model.shape(), model.strides()});
    rotation.add_spare(wanted_[index]);
  }
}

void LoopArrays::prepare(StreamRef stream, const Action& action) {
  if (!transfer_) {
    transfer_ = sweep_.stencil()->kernel(transfer_source(), "transfer", stream.device());
  }
  if (action.kind == Action::Kind::save_rim && !saved_rims_.contains(action.to[0])) {
    std::vector<AnyArrayView> parts = rim_of(arrays_[action.to[0]], sweep_.binding().box);
    for (AnyArrayView& part : parts) {
      part = {allocate(stream, part, part.size()), part.element(), part.shape()};
    }
    saved_rims_.emplace(action.to[0], std::move(parts));
  }
}

void LoopArrays::run(StreamRef stream, const Action& action) {
  const Box& box = sweep_.binding().box;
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
    transfer(stream, *transfer_, pairs, action.kind == Action::Kind::swap_box);
  }
}

void LoopArrays::require_usable() const {
  if (!workspaces_.empty()) {
    workspaces_.front().require_usable();
  }
}

void LoopArrays::note_use(StreamRef stream) {
  for (Workspace& workspace : workspaces_) {
    workspace.note_use(stream);
  }
}

}  // namespace kiln::detail
