#include "domain/decomposition.hpp"

#include <algorithm>
#include <limits>

#include "support/fail.hpp"

namespace kiln::detail {
namespace {

constexpr std::int64_t max_extent = std::int64_t{1} << 40;
/// Long rows are cut at multiples of this, so that each block's rows can be aligned.
constexpr std::int64_t row_unit = 8;
/// The relative cost of a cut across the last axis, whose halo is not contiguous in memory.
constexpr double row_cut_cost = 4;

/// The area of all cuts, as a share of the grid.
double cost_of_cuts(const Extents& shape, const Extents& blocks) {
  double cost = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    cost += static_cast<double>(blocks[axis] - 1) / static_cast<double>(shape[axis]) *
            (axis + 1 == shape.size() ? row_cut_cost : 1);
  }
  return cost;
}

/// The cheapest way to fill in the zeros of `counts`. Nothing if there is none.
std::optional<Extents> choose_blocks(const Extents& shape, const Extents& counts,
                                     std::int64_t ranks) {
  std::optional<Extents> best;
  for (std::int64_t first = ranks; first > 0; --first) {
    for (std::int64_t second = ranks % first == 0 ? ranks / first : 0; second > 0; --second) {
      const std::array all{first, second, ranks / first / second};
      const Extents blocks{std::span{all}.first(shape.size())};
      std::int64_t product = 1;
      for (std::size_t axis = 0; axis < shape.size(); ++axis) {
        const bool suits =
            blocks[axis] <= shape[axis] && (counts[axis] == 0 || counts[axis] == blocks[axis]);
        product *= suits ? blocks[axis] : 0;
      }
      if (product == ranks && (!best || cost_of_cuts(shape, blocks) < cost_of_cuts(shape, *best))) {
        best = blocks;
      }
    }
  }
  return best;
}

}  // namespace

Decomposition::Decomposition(const Extents& grid, const Extents& counts, int ranks) : shape{grid} {
  if (shape.empty() || shape.size() > 3 || std::ranges::min(shape) < 1 ||
      std::ranges::max(shape) > max_extent) {
    fail("a domain has 1 to 3 axes of 1 to 2^40 cells, but the shape is {}", to_string(shape));
  }
  if (!counts.empty() && (counts.size() != shape.size() || std::ranges::min(counts) < 0)) {
    fail("the blocks are {}, but must be a count or 0 for each of the {} axes", to_string(counts),
         shape.size());
  }
  const std::optional<Extents> chosen =
      choose_blocks(shape, counts.empty() ? zeros(shape.size()) : counts, ranks);
  if (!chosen && counts.empty()) {
    fail("the grid {} is too small for {} ranks: each needs a block of at least one cell",
         to_string(shape), ranks);
  }
  if (!chosen) {
    fail(
        "the grid {} cannot be cut into {} blocks for {} ranks: each rank needs one block, of at "
        "least one cell",
        to_string(shape), to_string(counts), ranks);
  }
  blocks = *chosen;
}

std::int64_t Decomposition::start_of(std::size_t axis, std::int64_t block) const {
  const std::int64_t size = shape[axis] / blocks[axis];
  const std::int64_t even = (size * block) + (shape[axis] % blocks[axis] * block / blocks[axis]);
  const bool is_aligned = axis + 1 == shape.size() && size >= 8 * row_unit && block < blocks[axis];
  return is_aligned ? even / row_unit * row_unit : even;
}

Extents Decomposition::place_of(int rank) const {
  Extents place = blocks;
  std::int64_t rest = rank;
  for (std::size_t axis = blocks.size(); axis-- > 0; rest /= blocks[axis]) {
    place[axis] = rest % blocks[axis];
  }
  return place;
}

Box Decomposition::block_of(int rank) const {
  const Extents place = place_of(rank);
  Box box{place, place};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    box.begin[axis] = start_of(axis, place[axis]);
    box.end[axis] = start_of(axis, place[axis] + 1);
  }
  return box;
}

std::optional<int> Decomposition::neighbour(int rank, const Direction& direction,
                                            const Halo& halo) const {
  const Extents place = place_of(rank);
  std::int64_t other = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t next = place[axis] + direction.at(axis);
    if ((direction.at(axis) != 0 && halo.width[axis] == 0) ||
        ((next < 0 || next >= blocks[axis]) && !halo.wraps.at(axis))) {
      return std::nullopt;
    }
    other = (other * blocks[axis]) + ((next + blocks[axis]) % blocks[axis]);
  }
  return static_cast<int>(other);
}

std::pair<std::int64_t, std::int64_t> Decomposition::block_extents(std::size_t axis) const {
  std::pair<std::int64_t, std::int64_t> range{shape[axis], 0};
  for (std::int64_t block = 0; block < blocks[axis]; ++block) {
    const std::int64_t extent = start_of(axis, block + 1) - start_of(axis, block);
    range = {std::min(range.first, extent), std::max(range.second, extent)};
  }
  return range;
}

Box Decomposition::with_halo(const Box& box, const Halo& halo) const {
  Box grown = box;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    grown.begin[axis] -= halo.width[axis];
    grown.end[axis] += halo.width[axis];
    if (!halo.wraps.at(axis)) {
      grown.begin[axis] = std::max<std::int64_t>(grown.begin[axis], 0);
      grown.end[axis] = std::min(grown.end[axis], shape[axis]);
    }
  }
  return grown;
}

Box overlap(const Box& first, const Box& second) {
  Box both = first;
  for (std::size_t axis = 0; axis < both.end.size(); ++axis) {
    both.begin[axis] = std::max(first.begin[axis], second.begin[axis]);
    both.end[axis] = std::max(std::min(first.end[axis], second.end[axis]), both.begin[axis]);
  }
  return both;
}

Extents extents_of(const Box& box) {
  Extents extents = box.end;
  std::ranges::transform(box.end, box.begin, extents.begin(), std::minus{});
  return extents;
}

Extents zeros(std::size_t count) { return std::vector<std::int64_t>(count); }

}  // namespace kiln::detail
