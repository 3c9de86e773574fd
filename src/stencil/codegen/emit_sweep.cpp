#include <fmt/format.h>

#include <algorithm>

#include "stencil/codegen/arguments.hpp"
#include "stencil/codegen/cell_writer.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/codegen/ring_writer.hpp"
#include "stencil/transform/cut.hpp"

namespace kiln::detail {
namespace {

class SweepEmitter final : CellDialect {
 public:
  SweepEmitter(const Group& group, const std::string& name) : group_{group}, name_{name} {}

  KernelCode emit() && {
    list_windows();
    emit_types();
    line_("\n{}", declare_sweep_arguments(group_));
    emit_kernel();
    std::vector<std::string> headers = common_headers(program_, group_.layouts);
    headers.insert(headers.end(), {"stencil/tile", "stencil/line", "stencil/window"});
    if (std::ranges::any_of(cells_, [&](const Stores& cell) { return goes_through_warp(cell); })) {
      headers.emplace_back("stencil/warp_store");
    }
    if (group_.staging != Staging::none) {
      headers.emplace_back("stencil/staged_window");
    }
    if (is_marched(group_.tiling)) {
      headers.insert(headers.end(), {"stencil/shared", "stencil/ring"});
    }
    if (!program_.reductions.empty()) {
      emit_finish();
      headers.emplace_back("stencil/reduce");
    }
    return {name_, headers, line_.take()};
  }

 private:
  /// A layout and a rule.
  using Window = std::pair<std::size_t, std::size_t>;
  /// The stores that one statement writes: all the lanes of a cell, or a lone store.
  using Stores = std::vector<std::size_t>;

  bool is_read(ir::Id value) const override { return program_[value].op == ir::Op::field; }

  std::string read(ir::Id value, const ir::Offset& offset, std::string_view type) const override {
    const ir::Value& field = program_[value];
    if (const Ring* const ring = group_.rings.find(value)) {
      return fmt::format("ring{}.load(window{}, cell, {{{}}})", ring - group_.rings.fields.data(),
                         window_of(field.slot, field.rule), fmt::join(along(axes_, offset), ", "));
    }
    const Layouts::Field& array = group_.layouts.fields[field.slot];
    const auto [component, lane] = array.place_of(field.component);
    return fmt::format(
        "window{}.load<{}{}>(arguments.{}, {}, cell, {{{}}})", window_of(field.slot, field.rule),
        type, array.lanes > 1 ? fmt::format(", {}, {}", array.lanes, lane) : "",
        field_identifier(program_, field.slot), component, fmt::join(along(axes_, offset), ", "));
  }

  /// The array that a value is read from, or else the value itself.
  const ir::Value& array_of(ir::Id value) const {
    return program_[program_[value].op == ir::Op::read ? program_[value].operands[0] : value];
  }

  // Where a thread has one cell, it shares no read with another.
  bool can_read_either(ir::Id first, ir::Id second) const override {
    const ir::Value& field = array_of(first);
    const ir::Value& other = array_of(second);
    const auto changes_values = [](const AxisBoundary& axis) {
      return std::ranges::any_of(std::array{axis.low, axis.high}, [](Boundary side) {
        return side == Boundary::constant || side == Boundary::odd;
      });
    };
    return group_.tiling.cells == Dim3{} && group_.staging == Staging::none &&
           field.op == ir::Op::field && other.op == ir::Op::field && field.slot == other.slot &&
           field.rule == other.rule &&
           std::ranges::none_of(program_.rules[field.rule], changes_values);
  }

  std::string read_either(const std::string& is_first, ir::Id first, ir::Id second) const override {
    const ir::Value& field = array_of(first);
    const Layouts::Field& array = group_.layouts.fields[field.slot];
    const auto place_of_read = [&](ir::Id value) {
      const auto [component, lane] = array.place_of(array_of(value).component);
      return fmt::format("window{}.place<{}>({}, {}, {{{}}})", window_of(field.slot, field.rule),
                         array.lanes, component, lane,
                         fmt::join(along(axes_, program_[value].offset), ", "));
    };
    return fmt::format("static_cast<{}>(arguments.{}[either({}, {}, {})])", type_name(field.type),
                       field_identifier(program_, field.slot), is_first, place_of_read(first),
                       place_of_read(second));
  }

  std::string index(std::size_t axis) const override {
    const std::size_t place = place_in(axes_, axis);
    return fmt::format("(0LL + tile.start[{}] + cell.{})", place, "xyz"[place]);
  }

  std::string extent(std::size_t axis) const override {
    return fmt::format("arguments.grid.extent[{}]", place_in(axes_, axis));
  }

  std::string is_in_box() const override { return "true"; }

  std::string step() const override { return "now"; }

  /// A field whose neighbours are not read can use any window of its layout.
  void list_windows() {
    for (const ir::Value& value : program_.values) {
      if (value.op == ir::Op::read) {
        const ir::Value& field = program_[value.operands[0]];
        windows_.emplace(group_.layouts.fields[field.slot].layout, field.rule);
      }
    }
    for (std::size_t layout = 0; layout < group_.layouts.x_strides.size(); ++layout) {
      if (std::ranges::count(windows_, layout, &Window::first) == 0) {
        windows_.emplace(layout, *rules_.begin());
      }
    }
  }

  std::ptrdiff_t window_of(std::size_t field, std::size_t rule = 0) const {
    const std::size_t layout = group_.layouts.fields[field].layout;
    const auto exact = windows_.find({layout, rule});
    return std::distance(windows_.begin(),
                         exact != windows_.end() ? exact : windows_.lower_bound({layout, 0}));
  }

  std::string results_of(const Stores& cell) const {
    const ir::Store& first = program_.stores[cell[0]];
    const ir::Field& field = program_.fields[first.field];
    return field_identifier(program_, first.field,
                            field.components > 0 || field.is_complex
                                ? fmt::format("results{}", first.component)
                                : "results");
  }

  /// Whether to store by `store_through_warp`. Threads that each wrote a long cell would touch
  /// parts of many cache lines.
  bool goes_through_warp(const Stores& cell) const {
    const auto& [cells, threads, min_blocks] = group_.tiling;
    const Layouts::Field& array = group_.layouts.fields[program_.stores[cell[0]].field];
    return array.has_components_in_lanes && cell.size() * array.size > 16 && cells == Dim3{} &&
           can_store_through_warps(program_, threads);
  }

  /// What a store takes, before its conversion.
  ir::Id source_of(const ir::Store& store) const {
    const ir::Value& value = program_[store.value];
    return value.op == ir::Op::convert && value.element == program_.fields[store.field].element
               ? value.operands[0]
               : store.value;
  }

  void emit_types() {
    const auto& [cells, threads, min_blocks] = group_.tiling;
    const std::array<std::pair<int, int>, 3> sizes{
        {{cells.x, threads.x},
         {cells.y, threads.y},
         {is_marched(group_.tiling) ? 1 : cells.z, threads.z}}};
    for (std::size_t place = 0; place < 3; ++place) {
      line_.declare_axis(place, axes_, sizes[place], reach_along(program_, axes_[place]), false);
    }
    for (const std::size_t number : rules_) {
      // A side that nothing reaches needs no code.
      ir::Rule rule = program_.rules[number];
      for (std::size_t axis = 0; axis < 3; ++axis) {
        const auto [before, after] = reach_along(program_, axis);
        rule[axis] = {before > 0 ? rule[axis].low : Boundary::ghost,
                      after > 0 ? rule[axis].high : Boundary::ghost};
      }
      line_.declare_rule(number, rule, axes_);
    }
    const std::string tile = fmt::format("TileOf<{}, AxisX, AxisY, AxisZ, Staging::{}>",
                                         group_.layouts.has_wide_indices ? "long long" : "int",
                                         std::to_array({"none", "own_rows", "all_rows"})
                                             .at(static_cast<std::size_t>(group_.staging)));
    if (is_marched(group_.tiling)) {
      line_("using Tile = MarchedTile<{}, {}>;", tile, group_.rings.warm_up());
      rings_.declare_types([&](const ir::Value& field) {
        return std::next(windows_.begin(), window_of(field.slot, field.rule))->second;
      });
    } else {
      line_("using Tile = {};", tile);
    }
    line_.declare_reductions(program_);
  }

  /// Whether the sweep touches memory only for its active cells. It can then compute their
  /// addresses before it waits for the previous kernel, which also takes fewer instructions.
  bool can_wait_late() const {
    return !is_marched(group_.tiling) && program_.reductions.empty() && !has_clock(program_) &&
           !has_device_scalars(program_) && std::ranges::none_of(cells_, [&](const Stores& cell) {
             return goes_through_warp(cell);
           });
  }

  void emit_kernel() {
    const std::size_t batch_rank = group_.layouts.batch_rank;
    line_.open_kernel(name_, "Tile::threads", group_.tiling.min_blocks, program_, batch_rank);
    line_("  Tile tile{{arguments.grid}};{}",
          can_wait_late() ? "" : "\n  await_previous_kernel();");
    line_.fetch_scalars(program_);
    for (std::size_t slot = 0; batch_rank > 0 && slot < program_.fields.size(); ++slot) {
      line_("  item.move(arguments.{0}, given.{0}_batch);", field_identifier(program_, slot));
    }
    if (batch_rank > 0 && !program_.reductions.empty()) {
      line_("  arguments.partials += 1LL * item.number * gridDim.x;");
    }
    if (has_clock(program_)) {
      line_("  [[maybe_unused]] const long long now = arguments.clock.now();");
    }
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      line_("  {} {} = {}::start();", type_name(type_of_total(program_.reductions[slot])),
            reduction_identifier(program_, slot, "total"),
            reduction_identifier(program_, slot, "operator"));
    }
    for (const Stores& cell : cells_) {
      line_("  {} {}[Tile::cells{}];",
            element_name(program_, program_.fields[program_.stores[cell[0]].field].element),
            results_of(cell), cell.size() > 1 ? fmt::format(" * {}", cell.size()) : "");
    }
    if (is_marched(group_.tiling)) {
      emit_windows("  ");
      rings_.open_march();
      for (std::size_t number = 0; number < windows_.size(); ++number) {
        line_("    window{}.follow();", number);
      }
    } else {
      line_("  if (tile.is_active()) {{");
      emit_windows("    ");
      if (can_wait_late() && group_.staging == Staging::none) {  // A staged window has waited.
        line_("    await_previous_kernel();");
      }
      emit_prefetches();
    }
    emit_cells();
    emit_stores();
    line_("  }}");
    for (const Stores& cell : cells_) {
      if (const std::size_t field = program_.stores[cell[0]].field; goes_through_warp(cell)) {
        line_(
            "  store_through_warp(tile, arguments.grid, arguments.layouts[{}], arguments.{}, "
            "{});",
            group_.layouts.fields[field].layout, field_identifier(program_, field),
            results_of(cell));
      }
    }
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      line_(
          "  reduce_block<{}, Tile::threads>(\n      {}, arguments.partials + {} * "
          "arguments.blocks + blockIdx.x);",
          reduction_identifier(program_, slot, "operator"),
          reduction_identifier(program_, slot, "total"), slot);
    }
    line_("}}");
  }

  void emit_windows(std::string_view indent) {
    const auto staged = std::ranges::find(program_.values, ir::Op::field, &ir::Value::op);
    for (std::ptrdiff_t number = 0; const auto& [layout, rule] : windows_) {
      const bool is_staged =
          group_.staging != Staging::none && window_of(staged->slot, staged->rule) == number;
      line_(
          "{6}{0}Window<Tile, Rule{3}, {4}> window{1}{{tile, arguments.layouts[{2}], "
          "arguments.rule{3}{5}}};",
          is_staged ? "Staged" : "", number++, layout, rule, group_.layouts.x_strides[layout],
          is_staged ? ", arguments." + field_identifier(program_, staged->slot) : "", indent);
    }
  }

  /// In 3-D the rows are short, so many packs are at an edge.
  void emit_prefetches() {
    if (program_.rank < 3 || group_.tiling.cells.x != 4 || cells_.size() != 1) {
      return;
    }
    const ir::Store& store = program_.stores.front();
    const Layouts::Field& array = group_.layouts.fields[store.field];
    if (array.lanes == 1 &&
        std::ranges::count(rules_met(program_, axes_[0]), Boundary::ghost) > 0) {
      line_("    window{}.prefetch_edges(arguments.{}, {});", window_of(store.field),
            field_identifier(program_, store.field), array.place_of(store.component).first);
    }
  }

  void emit_cells() {
    std::vector<ir::Id> results = program_.results();
    std::ranges::transform(program_.stores, results.begin(),
                           [&](const ir::Store& store) { return source_of(store); });
    line_(
        "#pragma unroll\n    for (int at = 0; at < Tile::cells; ++at) {{\n      const Cell cell = "
        "Tile::cell(at);");
    const CellWriter cell{program_, *this, results, line_, "      "};
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      for (const ir::Id term : program_.reductions[slot].terms) {
        line_("      {0} = tile.covers(cell) ? {1}::combine({0}, {2}) : {0};",
              reduction_identifier(program_, slot, "total"),
              reduction_identifier(program_, slot, "operator"),
              cell.code_of(term, type_of_total(program_.reductions[slot])));
      }
    }
    for (const Stores& stores : cells_) {
      for (std::size_t lane = 0; lane < stores.size(); ++lane) {
        const ir::Store& store = program_.stores[stores[lane]];
        line_("      {}[{}] = {};", results_of(stores),
              stores.size() > 1 ? fmt::format("{} * at + {}", stores.size(), lane) : "at",
              to_element(program_, program_.fields[store.field].element,
                         cell.narrow_code_of(source_of(store))));
      }
    }
    line_("    }}");
  }

  void emit_stores() {
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      line_("    materialise({});", reduction_identifier(program_, slot, "total"));
    }
    for (const Stores& cell : cells_) {
      line_("    finish_reading({});", results_of(cell));
    }
    for (const Stores& cell : cells_) {
      const ir::Store& first = program_.stores[cell[0]];
      const Layouts::Field& array = group_.layouts.fields[first.field];
      const auto [component, lane] = array.place_of(first.component);
      const std::string method = array.lanes == 1 ? "store"
                                 : cell.size() > 1
                                     ? fmt::format("store<{}>", array.lanes)
                                     : fmt::format("store_lane<{}, {}>", array.lanes, lane);
      if (!goes_through_warp(cell)) {
        line_("    window{}.{}(arguments.{}, {}, {});", window_of(first.field), method,
              field_identifier(program_, first.field), component, results_of(cell));
      }
    }
  }

  void emit_finish() {
    line_("\nextern \"C\" __global__ void __launch_bounds__({})\n{}(const Arguments arguments) {{",
          finish_threads, finish_name(name_));
    line_("  await_previous_kernel();");
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      line_(
          "  reduce_partials<{}, {}>(\n      arguments.partials + {} * arguments.blocks, "
          "arguments.blocks, arguments.{});",
          reduction_identifier(program_, slot, "operator"), finish_threads, slot,
          reduction_identifier(program_, slot, "result"));
      if (const std::optional<std::size_t> series = program_.reductions[slot].series) {
        line_("{}", keep_total(program_, *series, "arguments.clock.now()",
                               "*arguments." + reduction_identifier(program_, slot, "result")));
      }
    }
    line_("}}");
  }

  const Group& group_;
  const std::string& name_;
  const ir::Program& program_ = group_.program;
  const Axes& axes_ = group_.layouts.axes;
  const std::set<std::size_t> rules_ = rules_in_use(program_);
  const std::vector<Stores> cells_ =
      stores_by_cell(program_, group_.layouts, 0, program_.stores.size());
  std::set<Window> windows_;
  SourceWriter line_;
  RingWriter rings_{group_, line_};
};

}  // namespace

KernelCode emit_sweep(const Group& group, const std::string& name) {
  return SweepEmitter{group, name}.emit();
}

}  // namespace kiln::detail
