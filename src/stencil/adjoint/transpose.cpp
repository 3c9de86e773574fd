#include "stencil/adjoint/transpose.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// One way in which a cell is read, from the cell at `offset`.
struct Route {
  std::vector<std::string> conditions{};
  ir::Offset offset{};
  bool is_negated = false;
};

/// `route`, and then the same for each cell whose read along `axis` is folded back.
std::vector<Route> with_folds(Route route, std::size_t axis, Boundary side, int offset,
                              std::int64_t extent) {
  route.offset[axis] = -offset;
  std::vector routes{route};
  const bool folds =
      side != Boundary::ghost && side != Boundary::wrap && side != Boundary::constant;
  for (int depth = 0; folds && depth < std::min<std::int64_t>(std::abs(offset), extent); ++depth) {
    const std::int64_t reader = offset < 0 ? depth : extent - 1 - depth;
    const std::int64_t found = ir::image_of(reader + offset, extent, side);
    Route& folded = routes.emplace_back(route);
    folded.conditions.push_back(
        offset < 0 ? fmt::format("index({}) == {}", axis, found)
                   : fmt::format("index({0}) == extent({0}) - {1}", axis, extent - found));
    folded.offset[axis] = static_cast<int>(reader - found);
    folded.is_negated ^= side == Boundary::odd &&
                         ir::image_of(reader + offset, 2 * extent, Boundary::wrap) >= extent;
  }
  return routes;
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
  std::vector<Route> routes(1);
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    for (const Route& route : std::exchange(routes, {})) {
      std::ranges::move(
          with_folds(route, axis, ir::side_of(rule[axis], offset[axis]), offset[axis], grid[axis]),
          std::back_inserter(routes));
    }
  }
  const std::string array = writer.share(gradient, transposed(rule));
  std::vector<std::string> terms;
  for (const auto& [conditions, from, is_negated] : routes) {
    const std::string term = (is_negated ? "-" : "") + array + writer.offsets(from);
    terms.push_back(conditions.empty() ? term
                                       : fmt::format("({} ? {} : 0)",
                                                     writer.share(join(conditions, " && ")), term));
  }
  return terms.size() == 1 ? terms.front() : writer.share(join(terms, " + "));
}

}  // namespace kiln::detail
