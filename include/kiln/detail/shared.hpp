#pragma once

#include <memory>
#include <utility>

namespace kiln::detail {

/// A shared pointer that a move copies, so that no handle is ever left empty.
template <class State>
class Shared {
 public:
  explicit Shared(std::shared_ptr<State> state) noexcept : state_{std::move(state)} {}
  Shared(const Shared&) = default;
  Shared& operator=(const Shared&) = default;
  ~Shared() = default;

  State& operator*() const noexcept { return *state_; }
  State* operator->() const noexcept { return state_.get(); }
  const std::shared_ptr<State>& owner() const noexcept { return state_; }

  bool operator==(const Shared&) const = default;

 private:
  std::shared_ptr<State> state_;
};

/// The library's own way in to the state behind a handle.
struct Access;

}  // namespace kiln::detail
