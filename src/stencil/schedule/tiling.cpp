#include "stencil/schedule/tiling.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "stencil/schedule/rings.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

/// The most operations for all a tile's cells together, which keeps a compile to about a second.
constexpr std::size_t max_operations = 8000;
/// The depth of a marched tile. It is so great that the launch decides the real one.
constexpr unsigned marched_planes = 1024;

/// One read of a sweep, with its offset along x, y and z.
using Read = std::tuple<std::size_t, int, ir::Offset>;

std::set<Read> reads_of(const ir::Program& program, const Axes& axes) {
  std::set<Read> reads;
  const auto add = [&](ir::Id id, const ir::Offset& offset) {
    if (program[id].op == ir::Op::field) {
      reads.emplace(program[id].slot, program[id].component, along(axes, offset));
    }
  };
  for (const ir::Value& value : program.values) {
    std::ranges::for_each(value.operands, [&](ir::Id operand) { add(operand, value.offset); });
  }
  std::ranges::for_each(program.results(), [&](ir::Id result) { add(result, {}); });
  return reads;
}

/// The registers that a tile's distinct reads and its results would fill, all at once.
std::size_t count_words(const ir::Program& program, std::set<Read> reads, Dim3 cells) {
  const std::array<int, 3> size{static_cast<int>(cells.x), static_cast<int>(cells.y),
                                static_cast<int>(cells.z)};
  for (const ir::Store& store : program.stores) {
    reads.emplace(store.field, store.component, ir::Offset{});
  }
  std::set<Read> values;
  for (const auto& [field, component, offset] : reads) {
    for (int at = 0; at < size[0] * size[1] * size[2]; ++at) {
      values.emplace(field, component,
                     ir::Offset{offset[0] + (at % size[0]), offset[1] + (at / size[0] % size[1]),
                                offset[2] + (at / (size[0] * size[1]))});
    }
  }
  return values.size() * (program.is_double ? 2 : 1);
}

/// Whether a sweep reads one field and has no branch, so that a value is dropped soon after it is
/// read. Divisions and most functions branch to a slow path.
bool is_simple(const ir::Program& program) {
  using enum ir::Op;
  return program.fields.size() <= 2 &&
         std::ranges::all_of(program.values, [](const ir::Value& value) {
           return !value.varies ||
                  std::ranges::count(std::array{field, read, negate, add, subtract, multiply},
                                     value.op) > 0;
         });
}

constexpr std::size_t max_tile_routines = 64;

struct Candidate {
  Tiling tiling;
  /// Not all values are live at once, so a tile may have more than a thread's registers hold.
  std::size_t max_words = 220;
  bool needs_simple = false;
  /// Each division or function branches, and too many copies overflow the instruction cache.
  std::size_t max_routines = max_tile_routines;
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
          {{{width, 4}, {32, 4}, 4}, 220, false, 0},
          {{{width, 2}, {32, 4}, 4}},
          {{{width, 1}, {32, 4}, 4}}};
}

std::vector<Candidate> candidates_3d(unsigned width, bool is_double, bool has_rim) {
  if (width == 1) {
    return {{{{1, 4, 4}, {128, 1, 1}, 4}, 100, true},
            {{{1, 4, is_double ? 4 : 6}, {64, 2, 1}, 4}, is_double ? 450U : 320U, true},
            {{{1, 2, 4}, {64, 2, 1}, 4}, 140},
            {{{1, 1, 4}, {64, 2, 1}, 4}}};
  }
  const Tiling large{{width, 2, is_double ? 3 : 4}, {32, 4, 1}, 4};
  return {{is_double || has_rim ? large : Tiling{large.cells, {32, 2, 2}, 5}, 180, true},
          {large, 320, true},
          {{{width, 2, 2}, {32, 2, 2}, 4}},
          {{{width, 1, 2}, {32, 4, 1}, 4}}};
}

/// Many arrays leave room for few cells, so a block is made squarer for them to share more rows.
std::vector<Candidate> candidates_of_many_fields(unsigned width) {
  return {{{{width, 2, 2}, {32, 2, 2}, 4}}, {{{width, 1, 2}, {16, 8, 1}, 4}}};
}

/// Whether a sweep reads most of the 27 nearest cells, and no others.
bool reads_a_cube(const ir::Program& program, const Axes& axes) {
  constexpr std::size_t min_reads = 19;
  return reads_of(program, axes).size() >= min_reads &&
         std::ranges::all_of(
             axes, [&](std::size_t axis) { return reach_along(program, axis) == std::pair{1, 1}; });
}

std::vector<Candidate> candidates_for(const ir::Program& program, const Layouts& layouts) {
  const unsigned width = layouts.width;
  if (program.rank == 1) {
    return {{{width, 256, 2}}};
  }
  if (program.rank == 2) {
    return candidates_2d(width, program.is_double);
  }
  const auto reaches = [&](std::size_t place) {
    return reach_along(program, layouts.axes[place]) != std::pair{0, 0};
  };
  // Planes that do not read each other gain nothing from sharing a tile.
  if (width > 1 && reaches(1) && !reaches(2)) {
    return {{{{width, 4, 1}, {32, 4, 1}, 4}, 220, true},
            {{{width, 2, 1}, {32, 4, 1}, 4}},
            {{{width, 1, 1}, {32, 4, 1}, 4}}};
  }
  if (width > 1 && program.fields.size() >= 8) {
    return candidates_of_many_fields(width);
  }
  const bool has_rim = program.rules[0][layouts.axes[0]].low == Boundary::ghost;
  std::vector<Candidate> candidates = candidates_3d(width, program.is_double, has_rim);
  if (width > 1 && has_rim && reads_a_cube(program, layouts.axes)) {
    const Tiling taller = program.is_double ? Tiling{{width, 3, 3}, {32, 4, 1}, 4}
                                            : Tiling{{width, 3, 4}, {32, 4, 1}, 3};
    candidates.insert(candidates.begin(), {taller, 240, true});
  }
  return candidates;
}

std::size_t volume(Dim3 size) { return std::size_t{size.x} * size.y * size.z; }

}  // namespace

void check_tiling(const Tiling& tiling, unsigned width, std::size_t rank) {
  const auto count = [](Dim3 size) { return static_cast<double>(size.x) * size.y * size.z; };
  const auto fits_rank = [&](Dim3 size) {
    return (rank > 1 || size.y == 1) && (rank > 2 || size.z == 1);
  };
  const double threads = count(tiling.threads);
  const double cells = count(tiling.cells) / (is_marched(tiling) ? tiling.cells.z : 1);
  const std::array<std::pair<bool, std::string>, 5> rules{
      {{fits_rank(tiling.cells) && fits_rank(tiling.threads), fmt::format("has {} axes", rank)},
       {width % std::max(tiling.cells.x, 1U) == 0,
        fmt::format(
            "has along x a count of cells that divides {}, as their rows are aligned to that many",
            width)},
       {cells >= 1 && cells <= 256,
        "has 1 to 256 cells, or so many in each plane if it is marched"},
       {threads >= 32 && threads <= 1024 && static_cast<int>(threads) % 32 == 0,
        "has whole warps, up to 1024 threads"},
       {tiling.min_blocks >= 1 && tiling.min_blocks * threads <= 2048,
        "has a min_blocks from 1 up to what makes 2048 threads"}}};
  for (const auto& [holds, rule] : rules) {
    if (!holds) {
      fail("a tiling of these arrays {}", rule);
    }
  }
}

std::pair<int, int> reach_along(const ir::Program& program, std::size_t axis) {
  std::pair reach{0, 0};
  for (const ir::Value& value : program.values) {
    reach = {std::max(reach.first, -value.offset[axis]),
             std::max(reach.second, value.offset[axis])};
  }
  return reach;
}

bool can_store_through_warps(const ir::Program& program, Dim3 threads) {
  constexpr std::size_t max_shared_memory = 40 << 10;
  std::size_t bytes = 0;
  for (const ir::Store& store : program.stores) {
    bytes += program.fields[store.field].element.size * volume(threads);
  }
  return threads.x % 32 == 0 && bytes <= max_shared_memory;
}

Tiling choose_tiling(const ir::Program& program, const Layouts& layouts) {
  const std::vector<Candidate> candidates = candidates_for(program, layouts);
  const Tiling lone_cell{1, candidates.back().tiling.threads, 2};
  // The many components of a lattice Boltzmann cell keep enough reads in flight, and are not
  // shared.
  if (std::ranges::any_of(program.fields,
                          [](const ir::Field& field) { return field.written.size() >= 8; })) {
    // But components that lie last share their lines, which a block that is a cube reads the fewest
    // of.
    const bool lie_last =
        std::ranges::any_of(layouts.fields, &Layouts::Field::has_components_in_lanes);
    // Narrow elements need more threads in flight to keep the memory busy.
    const bool are_narrow = std::ranges::all_of(program.stores, [&](const ir::Store& store) {
      return program.fields[store.field].element.size <= 2;
    });
    const Tiling cube = can_store_through_warps(program, {32, 4, 2}) ? Tiling{1, {32, 4, 2}, 2}
                                                                     : Tiling{1, {32, 2, 2}, 4};
    return program.rank < 3 ? lone_cell : lie_last ? cube : Tiling{1, 128, are_narrow ? 8 : 4};
  }
  const bool simple = is_simple(program);
  const std::set<Read> reads = reads_of(program, layouts.axes);
  const auto routines =
      static_cast<std::size_t>(std::ranges::count_if(program.values, [](const ir::Value& value) {
        return value.varies && ir::operation(value.op).cost >= ir::routine_cost;
      }));
  for (const auto& [tiling, max_words, needs_simple, max_routines] : candidates) {
    if ((simple || !needs_simple) && volume(tiling.cells) * routines <= max_routines &&
        volume(tiling.cells) * program.values.size() <= max_operations &&
        count_words(program, reads, tiling.cells) <= max_words) {
      return tiling;
    }
  }
  return routines > max_tile_routines / 4 ? Tiling{1, 128, 2} : lone_cell;
}

std::optional<Tiling> choose_marched_tiling(const ir::Program& program, const Layouts& layouts) {
  constexpr int min_reach = 6;
  constexpr int max_marched_reach = 8;  // Both along z, on the two sides together.
  const auto [before, after] = reach_along(program, layouts.axes[2]);
  // The other rules take registers that a march lacks.
  const auto is_cheap = [](const ir::Rule& rule) {
    return std::ranges::all_of(rule, [](const AxisBoundary& axis) {
      return ir::wraps(axis) || (axis.low == Boundary::ghost && axis.high == Boundary::ghost);
    });
  };
  const unsigned across = layouts.marching_threads;
  if (across == 0 || layouts.width == 1 || before + after < min_reach ||
      !std::ranges::all_of(program.rules, is_cheap)) {
    return std::nullopt;
  }
  // With more fields than this, the registers of two blocks would spill.
  constexpr std::size_t max_fields_of_two = 6;
  const int blocks = program.fields.size() > max_fields_of_two ? 1 : 2;
  const Tiling tiling = !is_simple(program)
                            ? Tiling{{layouts.width, 1, marched_planes}, {16, 16}, blocks}
                            : Tiling{{layouts.width, 2, marched_planes}, {across, 512 / across}};
  // Marching pays only if every field comes through a ring, and just one is read along z, with no
  // offset along x or y in those reads.
  const std::vector<Ring> rings = find_rings(program, layouts, tiling).fields;
  const bool suits =
      std::ssize(rings) == std::ranges::count(program.values, ir::Op::field, &ir::Value::op) &&
      std::ranges::count_if(rings, [](const Ring& ring) { return ring.reach[2].both() > 0; }) ==
          1 &&
      std::ranges::all_of(rings, [](const Ring& ring) {
        return ring.around.both() == 0 && ring.reach[2].both() <= max_marched_reach;
      });
  return suits ? std::optional{tiling} : std::nullopt;
}

std::vector<Tiling> sweep_tilings(const ir::Program& program, const Layouts& layouts) {
  std::vector<Tiling> tilings;
  const auto add = [&](const std::vector<Dim3>& cells, const std::vector<Tiling>& blocks) {
    for (const Dim3 each : cells) {
      for (Tiling tiling : blocks) {
        tiling.cells = each;
        const std::size_t copies = volume(each) / (is_marched(tiling) ? each.z : 1);
        if (copies == 1 || copies * program.values.size() <= max_operations) {
          tilings.push_back(tiling);
        }
      }
    }
  };
  const unsigned x = layouts.width;
  const unsigned rows = x > 1 ? 1 : 2;
  const unsigned across = x > 1 ? 32 : 64;
  if (program.rank == 1) {
    add({x}, {{{}, 128, 4}, {{}, 512, 2}, {{}, 1024, 1}});
  } else if (program.rank == 2) {
    add({{x, rows}, {x, 2 * rows}, {x, 3 * rows}, {x, 4 * rows}, {x, 6 * rows}},
        {{{}, {across, 128 / across}, 4}, {{}, {across, 128 / across}, 6}, {{}, 256, 2}});
  } else {
    add({{x, rows, 1},
         {x, rows, 2},
         {x, 2 * rows, 1},
         {x, 4 * rows, 1},
         {x, 2 * rows, 2},
         {x, 2 * rows, 3},
         {x, 2 * rows, 4}},
        {{{}, {across, 128 / across}, 4}, {{}, {across, 2, 2}, x > 1 ? 5 : 2}, {{}, {16, 8}, 4}});
    add({{x, rows * rows, marched_planes}, {x, 2 * rows * rows, marched_planes}},
        {{{}, {16, 16}, 2}, {{}, {32, 8}, 2}, {{}, {32, 16}, 1}, {{}, {64, 8}, 1}});
  }
  add({1}, {{{}, 128, 4}, {{}, 128, 8}, {{}, 256, 5}});
  return tilings;
}

Staging choose_staging(const ir::Program& program, const Layouts& layouts, const Tiling& tiling) {
  const auto [before, after] = reach_along(program, layouts.axes[0]);
  if (is_marched(tiling) || program.is_double || tiling.cells.x != 1 ||
      tiling.threads.x % 32 != 0 || before + after < 2 || before + after > 32 ||
      !is_simple(program)) {
    return Staging::none;
  }
  const std::set<Read> reads = reads_of(program, layouts.axes);
  const auto is_one_float = [](const ir::Field& field) {
    return field.components == 0 && !field.is_complex &&
           field.element == ir::Element{TypeKind::floating, 4};
  };
  const std::size_t staged = std::get<0>(*reads.begin());
  if (staged != std::get<0>(*reads.rbegin()) || !program.fields[staged].written.empty() ||
      !std::ranges::all_of(program.fields, is_one_float) ||
      std::ranges::any_of(program.reductions,
                          [](const ir::Reduction& each) { return each.op == ir::Op::add; })) {
    return Staging::none;
  }
  const bool is_star = std::ranges::none_of(reads, [](const Read& read) {
    const ir::Offset& offset = std::get<2>(read);
    return offset[0] != 0 && (offset[1] != 0 || offset[2] != 0);
  });
  const auto rows_along = [&](std::size_t axis, std::size_t cells) {
    const auto [low, high] = reach_along(program, layouts.axes[axis]);
    return cells + static_cast<std::size_t>(is_star ? 0 : low + high);
  };
  const std::size_t rows = rows_along(1, tiling.cells.y) * rows_along(2, tiling.cells.z);
  const std::size_t bytes = (rows + 3) / 4 * 16 * static_cast<std::size_t>(before + 32 + after) *
                            volume(tiling.threads) / 32;
  // More shared memory would leave too little for the L1 cache.
  return bytes > 16 << 10 ? Staging::none : is_star ? Staging::own_rows : Staging::all_rows;
}

}  // namespace kiln::detail
