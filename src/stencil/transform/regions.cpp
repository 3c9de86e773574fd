#include "stencil/transform/regions.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Offset;
using ir::Op;

/// Beyond any offset, with room to add to it.
constexpr int unbounded = 1 << 29;

void widen(Box& hull, const Box& part) {
  if (is_empty(part)) {
    return;
  }
  hull = is_empty(hull) ? part : hull;
  for (std::size_t axis = 0; axis < part.end.size(); ++axis) {
    hull.begin[axis] = std::min(hull.begin[axis], part.begin[axis]);
    hull.end[axis] = std::max(hull.end[axis], part.end[axis]);
  }
}

Box moved_by(Box box, const Offset& offset) {
  for (std::size_t axis = 0; axis < box.end.size(); ++axis) {
    box.begin[axis] += offset[axis];
    box.end[axis] += offset[axis];
  }
  return box;
}

/// The bounding box of the cells within an array to which its rule maps the cells `asked`.
Box folded(Box asked, const ir::Rule& rule, const Extents& shape) {
  for (std::size_t axis = 0; !is_empty(asked) && axis < shape.size(); ++axis) {
    const std::int64_t begin = asked.begin[axis];
    const std::int64_t end = asked.end[axis];
    const std::int64_t kept_begin =
        rule[axis].low == Boundary::ghost ? begin : std::max<std::int64_t>(begin, 0);
    const std::int64_t kept_end =
        rule[axis].high == Boundary::ghost ? end : std::min(end, shape[axis]);
    Box line{kept_begin, kept_end};
    const auto add_images = [&](std::int64_t from, std::int64_t to, Boundary side) {
      for (std::int64_t index = from; side != Boundary::constant && shape[axis] > 0 &&
                                      index < std::min(to, from + (2 * shape[axis]));
           ++index) {
        const std::int64_t image = ir::image_of(index, shape[axis], side);
        widen(line, {image, image + 1});
      }
    };
    add_images(begin, std::min(end, kept_begin), rule[axis].low);
    add_images(std::max(begin, kept_end), end, rule[axis].high);
    asked.begin[axis] = line.begin[0];
    asked.end[axis] = std::max(line.begin[0], line.end[0]);
  }
  return asked;
}

/// Throws unless `field` can be read from the cells of `region`, at offsets from `least` to `most`.
void check_field(const ir::Program& program, std::size_t slot, const Extents& shape,
                 const Box& region, const Offset& least, const Offset& most) {
  const ir::Field& field = program.fields[slot];
  const ir::Rule& rule = program.rules[field.rule];
  for (std::size_t axis = 0; !is_empty(region) && axis < program.rank; ++axis) {
    // Any other rule supplies the neighbours beyond the edge.
    const std::int64_t first =
        region.begin[axis] + (rule[axis].low == Boundary::ghost ? least[axis] : 0);
    const std::int64_t last =
        region.end[axis] - 1 +
        (rule[axis].high == Boundary::ghost ? most[axis] : std::min(most[axis], 0));
    if (first < 0 || last >= shape[axis] || std::ranges::count(shape, 0) > 0) {
      fail_at(program.file, field.position,
              "the box needs index {} of {} on axis {}, but its shape is {}{}",
              first < 0 ? first : last, field.name, axis, to_string(shape),
              program.has_stages()
                  ? "; temporaries have the shape of the field that is written first"
                  : "");
    }
  }
}

/// Beyond a side with a rule, a temporary exists if the cells to which that leads do.
Margins with_rule(Margins own, const ir::Rule& rule) {
  Margins extended = own;
  for (std::size_t axis = 0; axis < rule.size(); ++axis) {
    const auto extend = [&](Boundary side, int near, int far) {
      return side == Boundary::ghost                             ? near
             : near <= 0 && (side != Boundary::wrap || far <= 0) ? -unbounded
                                                                 : std::max(near, 0);
    };
    extended.low[axis] = extend(rule[axis].low, own.low[axis], own.high[axis]);
    extended.high[axis] = extend(rule[axis].high, own.high[axis], own.low[axis]);
  }
  return extended;
}

void take_greater(Margins& margins, const Margins& other, const Offset& offset) {
  for (std::size_t axis = 0; axis < offset.size(); ++axis) {
    margins.low[axis] = std::max(margins.low[axis], other.low[axis] - offset[axis]);
    margins.high[axis] = std::max(margins.high[axis], other.high[axis] + offset[axis]);
  }
}

constexpr Margins no_margins{{-unbounded, -unbounded, -unbounded},
                             {-unbounded, -unbounded, -unbounded}};

}  // namespace

bool is_empty(const Box& box) {
  return box.end.empty() || !std::ranges::equal(box.begin, box.end, std::less<>{});
}

void measure_reach(ir::Program& program) {
  std::vector<Margins> reach(program.values.size(), no_margins);
  std::vector<bool> is_shifted(program.values.size());
  std::vector<Margins> by_field(program.fields.size(), no_margins);
  for (const Id result : program.results()) {
    reach[result] = {};
  }
  for (const ir::Store& store : program.stores) {
    by_field[store.field] = {};
  }
  for (Id id = program.values.size(); id-- > 0;) {
    const ir::Value& value = program[id];
    for (std::size_t place = 0; place < value.operands.size(); ++place) {
      const Id operand = value.operands[place];
      const bool is_on_box = value.op == Op::update && place == 0;
      take_greater(reach[operand], is_on_box ? Margins{} : reach[id], value.offset);
      is_shifted[operand] =
          is_shifted[operand] || value.op == Op::read || (is_shifted[id] && !is_on_box);
    }
    if (value.op == Op::field) {
      take_greater(by_field[value.slot], reach[id], {});
      program.fields[value.slot].has_neighbours_read |= is_shifted[id];
    }
  }
  for (std::size_t slot = 0; slot < by_field.size(); ++slot) {
    const Margins& own = by_field[slot].low == no_margins.low ? Margins{} : by_field[slot];
    std::ranges::transform(own.low, program.fields[slot].least.begin(), std::negate{});
    program.fields[slot].most = own.high;
  }
}

Margins ghost_margins(const ir::Program& program) {
  std::vector<Margins> margins;
  Margins overall;
  for (const ir::Value& value : program.values) {
    Margins own = no_margins;
    for (const Id operand : value.operands) {
      take_greater(own, margins[operand], value.offset);
    }
    if (value.op == Op::update) {
      take_greater(overall, own, {});
    }
    margins.push_back(!value.is_array() ? own
                                        : with_rule(value.op == Op::temporary ? own : Margins{},
                                                    program.rules[value.rule]));
  }
  for (const Id result : program.results()) {
    take_greater(overall, margins[result], {});
  }
  return overall;
}

std::vector<Box> needed_regions(const ir::Program& program, const Geometry& geometry) {
  std::vector<Box> regions(program.values.size());
  for (const Id result : program.results()) {
    regions[result] = geometry.box;
  }
  for (Id id = program.values.size(); id-- > 0;) {
    const ir::Value& value = program[id];
    if (value.is_array()) {
      regions[id] = folded(regions[id], program.rule_of(id),
                           value.op == Op::temporary ? geometry.grid : geometry.shapes[value.slot]);
    }
    for (std::size_t place = 0; place < value.operands.size(); ++place) {
      widen(regions[value.operands[place]], value.op == Op::update && place == 0
                                                ? geometry.box
                                                : moved_by(regions[id], value.offset));
    }
  }
  return regions;
}

void check_reads(const ir::Program& program, const Geometry& geometry) {
  const std::vector<Box> regions = needed_regions(program, geometry);
  if (!is_empty(geometry.box) &&
      !std::ranges::equal(geometry.box.end, geometry.grid, std::less_equal{})) {
    fail_at(program.file, {}, "the box ends at {}, but the grid has the shape {}",
            to_string(geometry.box.end), to_string(geometry.grid));
  }
  const auto check = [&](Id id, const Box& from, const Offset& offset) {
    if (const ir::Value& value = program[id]; value.op == Op::field || value.op == Op::update) {
      check_field(program, value.slot, geometry.shapes[value.slot], from, offset, offset);
    }
  };
  for (const Id result : program.results()) {
    check(result, geometry.box, {});
  }
  for (Id id = 0; id < program.values.size(); ++id) {
    for (const Id operand : program[id].operands) {
      check(operand, program[id].op == Op::update ? geometry.box : regions[id], program[id].offset);
    }
  }
}

void check_reach(const ir::Program& program, const Geometry& geometry) {
  for (std::size_t slot = 0; const ir::Field& field : program.fields) {
    check_field(program, slot, geometry.shapes[slot], geometry.box, field.least, field.most);
    ++slot;
  }
}

}  // namespace kiln::detail
