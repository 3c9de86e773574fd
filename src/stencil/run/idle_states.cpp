#include "stencil/run/idle_states.hpp"

#include <algorithm>

#include "stencil/run/bound_state.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t max_idle_states = 8;
/// The most device memory of all idle states together. With more, kernels take longer than
/// allocations do.
constexpr std::size_t max_idle_bytes = 8 << 20;

bool is_same_argument(const StencilArgument& left, const StencilArgument& right) {
  const auto* const first = std::get_if<AnyArrayView>(&left.value);
  const auto* const second = std::get_if<AnyArrayView>(&right.value);
  return (first != nullptr && second != nullptr
              ? is_same_array(*first, *second) && first->element() == second->element() &&
                    first->is_read_only() == second->is_read_only()
              : first == second) &&
         left.name == right.name;
}

bool plans_alike(const BindOptions& left, const BindOptions& right) {
  return left.box == right.box && left.tiling == right.tiling && left.plan == right.plan &&
         left.placements == right.placements && left.allocate == right.allocate &&
         std::ranges::equal(left.spares, right.spares, is_same_array);
}

}  // namespace

std::shared_ptr<BoundState> IdleStates::take(const std::vector<StencilArgument>& arguments,
                                             const BindOptions& options) {
  std::shared_ptr<BoundState> state;
  {
    const std::scoped_lock lock{mutex_};
    const auto found = std::ranges::find_if(states_, [&](const std::shared_ptr<BoundState>& each) {
      return std::ranges::equal(each->arguments, arguments, is_same_argument) &&
             plans_alike(each->options, options);
    });
    if (found == states_.end()) {
      return nullptr;
    }
    state = std::move(*found);
    states_.erase(found);
  }
  state->rebind(arguments, options.first_step);
  return state;
}

void IdleStates::put(std::shared_ptr<BoundState> state) {
  state->last_loop.reset();
  if (!state->bound.points.empty() || !state->options.spares.empty() ||
      state->allocated_bytes() > max_idle_bytes) {
    return;
  }
  std::vector<std::shared_ptr<BoundState>> dropped;  // Their release needs no lock.
  const std::scoped_lock lock{mutex_};
  states_.push_front(std::move(state));
  std::size_t bytes = 0;
  std::ranges::for_each(states_, [&](const auto& each) { bytes += each->allocated_bytes(); });
  while (states_.size() > max_idle_states || bytes > max_idle_bytes) {
    bytes -= dropped.emplace_back(std::move(states_.back()))->allocated_bytes();
    states_.pop_back();
  }
}

}  // namespace kiln::detail
