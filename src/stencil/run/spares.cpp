#include "stencil/run/spares.hpp"

#include <algorithm>
#include <bit>

#include "runtime/overlap.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/front/broadcast.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

bool is_like(const AnyArrayView& array, const AnyArrayView& prototype) {
  return array.shape() == prototype.shape() && array.strides() == prototype.strides() &&
         array.element().kind == prototype.element().kind &&
         array.element().size == prototype.element().size;
}

}  // namespace

Spares::Spares(const std::string& name, const Binding& binding, unsigned width,
               std::vector<AnyArrayView> given, bool may_allocate)
    : name_{name},
      binding_{binding},
      width_{width},
      given_{std::move(given)},
      may_allocate_{may_allocate} {
  for (AnyArrayView& spare : given_) {
    spare = to_kernel_order(spare, binding);
  }
}

void Spares::accept(const std::vector<AnyArrayView>& prototypes) {
  while (accepted_ < std::min(given_.size(), prototypes.size())) {
    accept_next(prototypes[accepted_]);
  }
}

void Spares::accept_rest(const std::vector<AnyArrayView>& prototypes) {
  while (accepted_ < given_.size() && !prototypes.empty()) {
    const auto like = std::ranges::find_if(prototypes, [&](const AnyArrayView& prototype) {
      return is_like(given_[accepted_], prototype);
    });
    accept_next(like != prototypes.end() ? *like : prototypes.front());
  }
}

void Spares::accept_next(const AnyArrayView& prototype) {
  const AnyArrayView& spare = given_[accepted_];
  const std::size_t alignment = std::min<std::size_t>(width_ * prototype.element().size, 16);
  const auto overlaps = [&](const AnyArrayView& other) { return may_overlap(spare, other); };
  if (!is_like(spare, prototype) || spare.is_read_only() ||
      std::bit_cast<std::size_t>(spare.address()) % alignment != 0) {
    fail(
        "{}: spare array {} must be a writable {} array of the shape {} and the strides {}, "
        "aligned to {} bytes",
        name_, accepted_ + 1, to_string(prototype.element()),
        to_string(to_user_order(prototype, binding_).shape()),
        to_string(to_user_order(prototype, binding_).strides()), alignment);
  }
  if (std::ranges::any_of(binding_.fields, overlaps) || std::ranges::any_of(pool_, overlaps) ||
      overlaps_series_or_points(spare, binding_)) {
    fail("{}: spare array {} overlaps another of the stencil's arrays", name_, accepted_ + 1);
  }
  pool_.insert(pool_.begin() + static_cast<std::ptrdiff_t>(accepted_++), spare);
}

std::vector<std::size_t> Spares::match(const std::vector<AnyArrayView>& prototypes) const {
  std::vector<std::size_t> places;
  std::vector<bool> is_taken(pool_.size() + 1);
  for (const AnyArrayView& prototype : prototypes) {
    std::size_t place = 0;
    while (place < pool_.size() && (is_taken[place] || !is_like(pool_[place], prototype))) {
      ++place;
    }
    is_taken[places.emplace_back(place)] = true;
  }
  return places;
}

std::string Spares::why_too_few(const std::vector<AnyArrayView>& prototypes) const {
  if (may_allocate_ || std::ranges::count(match(prototypes), pool_.size()) == 0) {
    return {};
  }
  return fmt::format("it needs {} spare array{}, and may not allocate", prototypes.size(),
                     prototypes.size() == 1 ? "" : "s");
}

std::vector<AnyArrayView> Spares::take(StreamRef stream,
                                       const std::vector<AnyArrayView>& prototypes) {
  if (device_ && device_ != stream.device()) {
    release();
  }
  const std::size_t missing = pool_.size();
  std::vector<AnyArrayView> arrays;
  for (const std::size_t place : match(prototypes)) {
    if (place == missing) {
      const AnyArrayView& prototype = prototypes[arrays.size()];
      const Span span = span_of(prototype);
      const std::int64_t before = (3 - span.first) / 4 * 4;  // It keeps the first cell aligned.
      pool_.emplace_back(
          allocate(stream, prototype, static_cast<std::size_t>(before + span.last + 1)) +
              (static_cast<std::size_t>(before) * prototype.element().size),
          prototype.element(), prototype.shape(), prototype.strides());
    }
    arrays.push_back(place == missing ? pool_.back() : pool_[place]);
  }
  return arrays;
}

char* Spares::allocate(StreamRef stream, const AnyArrayView& array, std::size_t count) {
  device_ = stream.device();
  return reinterpret_cast<char*>(
      workspaces_.emplace_back(stream, (count * array.element().size / 8) + 1).data());
}

void Spares::release() {
  pool_.erase(pool_.begin() + static_cast<std::ptrdiff_t>(accepted_), pool_.end());
  workspaces_.clear();
}

void Spares::require_usable() const {
  if (!workspaces_.empty()) {
    workspaces_.front().require_usable();
  }
}

void Spares::note_use(StreamRef stream) {
  for (Workspace& workspace : workspaces_) {
    workspace.note_use(stream);
  }
}

}  // namespace kiln::detail
