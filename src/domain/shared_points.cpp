#include "domain/shared_points.hpp"

#include <cmath>
#include <cstring>

#include "support/hash.hpp"

namespace kiln::detail {
namespace {

/// Of an integer, a float or a double.
double number_at(const std::byte* bytes, const Type& element) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, bytes, element.size);
  const std::size_t unused = 64 - (8 * element.size);
  switch (element.kind) {
    case TypeKind::unsigned_integer: return static_cast<double>(bits);
    case TypeKind::signed_integer:
      return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
    default:
      return element.size == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                               : std::bit_cast<double>(bits);
  }
}

}  // namespace

SharedPoints::SharedPoints(const DomainStep& step, const Mover& mover)
    : step_{step}, mover_{mover} {
  for (const AnyArrayView& array : step.given.points) {
    const std::vector<std::byte> bytes = mover.download(array);
    std::vector<double>& set = positions_.emplace_back(array.size());
    for (std::size_t at = 0; at < set.size(); ++at) {
      set[at] = number_at(&bytes[at * array.element().size], array.element());
    }
  }
}

Facts SharedPoints::facts() const {
  Facts facts;
  for (const std::vector<double>& set : positions_) {
    facts.emplace_back(
        "the positions of " + step_.program.points[facts.size()].name,
        hash({reinterpret_cast<const char*>(set.data()), set.size() * sizeof(double)}).hex() +
            "\n");
  }
  return facts;
}

std::span<const double> SharedPoints::position(std::size_t set, std::size_t point) const {
  return std::span{positions_[set]}.subspan(point * step_.program.rank, step_.program.rank);
}

void SharedPoints::give_to(const Part& part, const Halo& halo) const {
  const Extents& shape = step_.domain->cut.shape;
  const Box near = step_.domain->cut.with_halo(step_.domain->block, halo);
  for (std::size_t set = 0; const AnyArrayView& array : part.points()) {
    std::vector<std::uint64_t> words;
    for (const double global : positions_[set++]) {
      const std::size_t axis = words.size() % shape.size();
      // Beyond the grid it must be beyond the part too, though that may wrap round to there.
      const bool is_in_grid = global >= 0 && global <= static_cast<double>(shape[axis] - 1);
      const std::int64_t turn = !halo.wraps.at(axis)                             ? 0
                                : global < static_cast<double>(near.begin[axis]) ? shape[axis]
                                : global >= static_cast<double>(near.end[axis])  ? -shape[axis]
                                                                                 : 0;
      const double local =
          is_in_grid ? global + static_cast<double>(turn - part.region().cells.begin[axis]) : -1;
      words.push_back(array.element().kind == TypeKind::floating
                          ? std::bit_cast<std::uint64_t>(local)
                          : static_cast<std::uint64_t>(static_cast<std::int64_t>(local)));
    }
    mover_.upload(std::as_bytes(std::span{words}), array);
  }
}

bool SharedPoints::is_own(const Part& part, std::size_t set, std::size_t point) const {
  const Box& own = part.region().own;
  for (std::size_t axis = 0; const double at : position(set, point)) {
    // One beyond the grid reads NaN in any part, so that of the nearest cell will do.
    const auto last = static_cast<double>(step_.domain->cut.shape[axis] - 1);
    const auto cell = static_cast<std::int64_t>(std::fmin(std::fmax(at, 0), last));
    if (cell < own.begin[axis] || cell >= own.end[axis]) {
      return false;
    }
    ++axis;
  }
  return true;
}

}  // namespace kiln::detail
