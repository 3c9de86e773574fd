#include <algorithm>
#include <set>
#include <tuple>

#include "stencil/plan.hpp"

namespace kiln::detail {
namespace {

/// The registers that a tile's distinct reads and its results would fill, all at once.
std::size_t count_words(const Analysis& analysis, const Plan& plan, Dim3 cells) {
  const std::array<int, 3> size{static_cast<int>(cells.x), static_cast<int>(cells.y),
                                static_cast<int>(cells.z)};
  std::set<std::tuple<std::string_view, int, std::array<int, 3>>> values;
  const auto add = [&](const Node& node) {
    for (int at = 0; node.kind == Node::Kind::field && at < size[0] * size[1] * size[2]; ++at) {
      std::array place{at % size[0], at / size[0] % size[1], at / (size[0] * size[1])};
      for (std::size_t axis = 0; axis < analysis.rank; ++axis) {
        place[axis] += node.offsets[plan.axes[axis]];
      }
      values.emplace(node.text, node.component.value_or(0), place);
    }
  };
  std::ranges::for_each(analysis.syntax.nodes, add);
  std::ranges::for_each(analysis.syntax.statements, add, &Statement::target);
  return values.size() * (plan.is_double ? 2 : 1);
}

/// A larger tile reads fewer neighbours for each cell, but leaves room for fewer threads.
std::vector<Tiling> largest_first(std::size_t rank, unsigned width) {
  if (rank == 1) {
    return {{width, 256, 2}};
  }
  if (rank == 2) {
    return width == 1
               ? std::vector<Tiling>{{{1, 8}, {128, 1}, 4},
                                     {{1, 4}, {128, 1}, 4},
                                     {{1, 1}, {128, 1}, 4}}
               : std::vector<Tiling>{
                     {{width, 4}, {32, 4}, 4}, {{width, 2}, {32, 4}, 4}, {{width, 1}, {32, 4}, 4}};
  }
  return width == 1
             ? std::vector<Tiling>{{{1, 4, 4}, {64, 2, 1}, 4},
                                   {{1, 2, 4}, {64, 2, 1}, 4},
                                   {{1, 2, 2}, {64, 2, 1}, 4}}
             : std::vector<Tiling>{{{width, 2, 2}, {32, 2, 2}, 4}, {{width, 1, 2}, {32, 4, 1}, 4}};
}

}  // namespace

Tiling choose_tiling(const Analysis& analysis, const Plan& plan, unsigned width) {
  // Not all values are live at once, so a tile may have more than a thread's 128 registers hold.
  constexpr std::size_t max_words = 220;
  constexpr std::size_t max_operations = 8000;  // Keeps the compile to about a second.
  const std::vector<Tiling> tilings = largest_first(analysis.rank, width);
  for (const Tiling& tiling : tilings) {
    const std::size_t cells = std::size_t{tiling.cells.x} * tiling.cells.y * tiling.cells.z;
    if (cells * analysis.syntax.nodes.size() <= max_operations &&
        count_words(analysis, plan, tiling.cells) <= max_words) {
      return tiling;
    }
  }
  return {1, tilings.back().threads, 2};
}

}  // namespace kiln::detail
