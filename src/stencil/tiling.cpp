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

/// Whether it reads one field and has no branch, so that a value is dropped soon after it is read.
/// Divisions and most functions branch to a slow path.
bool is_simple(const Analysis& analysis) {
  return analysis.all(Symbol::Role::field).size() <= 2 &&
         std::ranges::all_of(analysis.syntax.nodes, [](const Node& node) {
           return node.kind == Node::Kind::operation
                      ? node.text == "+" || node.text == "-" || node.text == "*"
                      : node.kind != Node::Kind::call;
         });
}

struct Candidate {
  Tiling tiling;
  /// Not all values are live at once, so a tile may have more than a thread's registers hold.
  std::size_t max_words = 220;
  bool needs_simple = false;
};

// A larger tile reads fewer neighbours for each cell, but leaves room for fewer threads. These
// were the fastest on an H200 for the stencils of the benchmarks.

std::vector<Candidate> candidates_2d(unsigned width, bool is_double) {
  if (width == 1) {
    return {{is_double ? Tiling{{1, 8}, {128, 1}, 4} : Tiling{{1, 14}, {128, 1}, 8}, 140, true},
            {{{1, 8}, {128, 1}, 4}},
            {{{1, 4}, {128, 1}, 4}},
            {{{1, 1}, {128, 1}, 4}}};
  }
  return {{{{width, is_double ? 6 : 4}, {32, 4}, 4}, 220, true},
          {{{width, 4}, {32, 4}, 4}},
          {{{width, 2}, {32, 4}, 4}},
          {{{width, 1}, {32, 4}, 4}}};
}

std::vector<Candidate> candidates_3d(unsigned width, bool is_double) {
  if (width == 1) {
    return {{{{1, 4, 4}, {128, 1, 1}, 4}, 100, true},
            {{{1, 4, is_double ? 4 : 6}, {64, 2, 1}, 4}, is_double ? 450U : 320U, true},
            {{{1, 2, 4}, {64, 2, 1}, 4}, 140},
            {{{1, 1, 4}, {64, 2, 1}, 4}}};
  }
  const Tiling large{{width, 2, is_double ? 3 : 4}, {32, 4, 1}, 4};
  return {{is_double ? large : Tiling{large.cells, {32, 2, 2}, 5}, 180, true},
          {large, 320, true},
          {{{width, 2, 2}, {32, 2, 2}, 4}},
          {{{width, 1, 2}, {32, 4, 1}, 4}}};
}

std::size_t volume(Dim3 size) { return std::size_t{size.x} * size.y * size.z; }

}  // namespace

Tiling choose_tiling(const Analysis& analysis, const Plan& plan) {
  const unsigned width = plan.width;
  const std::vector<Candidate> candidates =
      analysis.rank == 1   ? std::vector<Candidate>{{{width, 256, 2}}}
      : analysis.rank == 2 ? candidates_2d(width, plan.is_double)
                           : candidates_3d(width, plan.is_double);
  const Tiling lone_cell{1, candidates.back().tiling.threads, 2};
  // The many components of a lattice Boltzmann cell keep enough reads in flight, and are not
  // shared.
  if (std::ranges::any_of(analysis.symbols,
                          [](const Symbol& symbol) { return symbol.written.size() >= 8; })) {
    return lone_cell;
  }
  const bool simple = is_simple(analysis);
  constexpr std::size_t max_operations = 8000;  // Keeps the compile to about a second.
  for (const auto& [tiling, max_words, needs_simple] : candidates) {
    if ((simple || !needs_simple) &&
        volume(tiling.cells) * analysis.syntax.nodes.size() <= max_operations &&
        count_words(analysis, plan, tiling.cells) <= max_words) {
      return tiling;
    }
  }
  return lone_cell;
}

Staging choose_staging(const Analysis& analysis, const Plan& plan) {
  const std::vector<const Symbol*> fields = analysis.all(Symbol::Role::field);
  const auto is_read = [&](const Node& node, const Symbol* field) {
    return node.kind == Node::Kind::field && node.text == field->name;
  };
  const auto is_plain = [&](const Symbol* field) {
    return field->components == 0 && plan.fields[field->slot].kind == TypeKind::floating &&
           field->written.empty() ==
               std::ranges::any_of(analysis.syntax.nodes,
                                   [&](const Node& node) { return is_read(node, field); });
  };
  const auto [before, after] = reach_along(analysis, plan.axes[0]);
  if (plan.is_double || plan.tiling.cells.x != 1 || plan.tiling.threads.x % 32 != 0 ||
      before + after < 2 || before + after > 32 || !is_simple(analysis) ||
      !std::ranges::all_of(fields, is_plain) ||
      std::ranges::count(analysis.syntax.statements, "+=", &Statement::assignment) > 0 ||
      std::ranges::count_if(fields, [](const Symbol* field) { return field->written.empty(); }) !=
          1) {
    return Staging::none;
  }
  const bool is_star = std::ranges::none_of(analysis.syntax.nodes, [&](const Node& node) {
    return node.kind == Node::Kind::field && node.offsets[plan.axes[0]] != 0 &&
           std::ranges::count_if(node.offsets, [](int offset) { return offset != 0; }) > 1;
  });
  const auto rows_along = [&](std::size_t axis, std::size_t cells) {
    const auto [low, high] = reach_along(analysis, plan.axes[axis]);
    return cells + static_cast<std::size_t>(is_star ? 0 : low + high);
  };
  const std::size_t rows = rows_along(1, plan.tiling.cells.y) * rows_along(2, plan.tiling.cells.z);
  const std::size_t bytes = (rows + 3) / 4 * 16 * static_cast<std::size_t>(before + 32 + after) *
                            volume(plan.tiling.threads) / 32;
  // More would leave too little of the L1 cache.
  return bytes > 16 << 10 ? Staging::none : is_star ? Staging::own_rows : Staging::all_rows;
}

}  // namespace kiln::detail
