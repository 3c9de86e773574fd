#include "stencil/adjoint/transpose.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// One way in which a cell is read: by the cell at `offset` from it, where all `conditions` hold.
struct ReadPath {
  std::vector<std::string> conditions{};
  ir::Offset offset{};
  bool is_negated = false;
};

/// Extends `path` along `axis`: first by the plain read, and then by each read that the boundary
/// rule folds back into the array.
std::vector<ReadPath> with_folds(ReadPath path, std::size_t axis, Boundary side, int offset,
                                 std::int64_t extent) {
  path.offset[axis] = -offset;
  std::vector paths{path};
  const bool folds =
      side != Boundary::ghost && side != Boundary::wrap && side != Boundary::constant;
  for (int depth = 0; folds && depth < std::min<std::int64_t>(std::abs(offset), extent); ++depth) {
    const std::int64_t reader = offset < 0 ? depth : extent - 1 - depth;
    const std::int64_t found = ir::image_of(reader + offset, extent, side);
    ReadPath& folded = paths.emplace_back(path);
    folded.conditions.push_back(
        offset < 0 ? fmt::format("index({}) == {}", axis, found)
                   : fmt::format("index({0}) == extent({0}) - {1}", axis, extent - found));
    folded.offset[axis] = static_cast<int>(reader - found);
    folded.is_negated ^= side == Boundary::odd &&
                         ir::image_of(reader + offset, 2 * extent, Boundary::wrap) >= extent;
  }
  return paths;
}

}  // namespace

// No cell reads beyond a `ghost` side, so what would wrap round from there is zero.
ir::Rule transposed(const ir::Rule& rule) {
  ir::Rule turned = rule;
  for (AxisBoundary& axis : turned) {
    const auto opposite = [](Boundary side, Boundary other) {
      const bool other_wraps = other == Boundary::wrap || other == Boundary::ghost;
      return side == Boundary::wrap || (side == Boundary::ghost && other_wraps)
                 ? Boundary::wrap
                 : Boundary::constant;
    };
    axis = {opposite(axis.high, axis.low), opposite(axis.low, axis.high)};
  }
  return turned;
}

std::string transposed_read(TextWriter& writer, const std::string& gradient, const ir::Rule& rule,
                            const ir::Offset& offset, const Extents& grid) {
  std::vector<ReadPath> paths(1);
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    for (const ReadPath& path : std::exchange(paths, {})) {
      std::ranges::move(
          with_folds(path, axis, ir::side_of(rule[axis], offset[axis]), offset[axis], grid[axis]),
          std::back_inserter(paths));
    }
  }
  const std::string array = writer.share(gradient, transposed(rule));
  std::vector<std::string> terms;
  for (const auto& [conditions, from, is_negated] : paths) {
    const std::string term = (is_negated ? "-" : "") + array + writer.offsets(from);
    terms.push_back(conditions.empty() ? term
                                       : fmt::format("({} ? {} : 0)",
                                                     writer.share(join(conditions, " && ")), term));
  }
  return terms.size() == 1 ? terms.front() : writer.share(join(terms, " + "));
}

}  // namespace kiln::detail
