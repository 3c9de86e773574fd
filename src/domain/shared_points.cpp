#include "domain/shared_points.hpp"

#include <cmath>
#include <cstring>

#include "support/hash.hpp"

namespace kiln::detail {
namespace {

/// Decodes an integer, a float or a double.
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

SharedPoints::SharedPoints(const DomainStep& step, const ArrayCopier& copier)
    : step_{step}, copier_{copier} {
  for (const AnyArrayView& array : step.binding.points) {
    const std::vector<std::byte> bytes = copier.download(array);
    std::vector<double>& set = positions_.emplace_back(array.size());
    for (std::size_t at = 0; at < set.size(); ++at) {
      set[at] = number_at(&bytes[at * array.element().size], array.element());
    }
  }
}

Fingerprint SharedPoints::fingerprint() const {
  Fingerprint fingerprint;
  for (const std::vector<double>& set : positions_) {
    // The line break keeps the hash out of the error message.
    fingerprint.emplace_back(
        "the positions of " + step_.program.points[fingerprint.size()].name,
        hash({reinterpret_cast<const char*>(set.data()), set.size() * sizeof(double)}).hex() +
            "\n");
  }
  return fingerprint;
}

std::span<const double> SharedPoints::position(std::size_t set, std::size_t point) const {
  return std::span{positions_[set]}.subspan(point * step_.program.rank, step_.program.rank);
}

void SharedPoints::upload_to(const BlockPart& part, const Halo& halo) const {
  const Extents& shape = step_.domain->decomposition.shape;
  const Box near = step_.domain->decomposition.with_halo(step_.domain->block, halo);
  for (std::size_t set = 0; const AnyArrayView& array : part.points()) {
    std::vector<std::uint64_t> words;
    for (const double global : positions_[set++]) {
      const std::size_t axis = words.size() % shape.size();
      // A point outside the grid must be outside the part too, even if the part wraps round to
      // there.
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
    copier_.upload(std::as_bytes(std::span{words}), array);
  }
}

bool SharedPoints::is_owner(const BlockPart& part, std::size_t set, std::size_t point) const {
  const Box& own = part.region().owned;
  for (std::size_t axis = 0; const double at : position(set, point)) {
    // A point outside the grid reads NaN in any part, so the part with the nearest cell will do.
    const auto last = static_cast<double>(step_.domain->decomposition.shape[axis] - 1);
    const auto cell = static_cast<std::int64_t>(std::fmin(std::fmax(at, 0), last));
    if (cell < own.begin[axis] || cell >= own.end[axis]) {
      return false;
    }
    ++axis;
  }
  return true;
}

}  // namespace kiln::detail
