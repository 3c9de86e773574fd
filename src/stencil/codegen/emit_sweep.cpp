#include <fmt/format.h>

#include <algorithm>

#include "stencil/codegen/arguments.hpp"
#include "stencil/codegen/cell_writer.hpp"
#include "stencil/codegen/emit.hpp"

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
    std::vector<std::string> blocks{"stencil/axis", "stencil/tile",   "stencil/line",
                                    "stencil/pack", "stencil/window", "stencil/arithmetic"};
    if (group_.staging != Staging::none) {
      blocks.emplace_back("stencil/stage");
    }
    if (!program_.reductions.empty()) {
      emit_finish();
      blocks.emplace_back("stencil/reduce");
    }
    return {name_, blocks, line_.take()};
  }

 private:
  /// A layout and a rule.
  using Window = std::pair<std::size_t, std::size_t>;

  bool is_read(ir::Id value) const override { return program_[value].op == ir::Op::field; }

  std::string read(ir::Id value, const ir::Offset& offset, std::string_view type) const override {
    const ir::Value& field = program_[value];
    return fmt::format("window{}.load<{}>(arguments.{}, {}, cell, {{{}}})",
                       window_of(field.slot, field.rule), type,
                       field_identifier(program_, field.slot), field.component,
                       fmt::join(along(axes_, offset), ", "));
  }

  std::size_t place_of(std::size_t axis) const {
    return static_cast<std::size_t>(std::ranges::find(axes_, axis) - axes_.begin());
  }

  std::string index(std::size_t axis) const override {
    return fmt::format("(0LL + tile.start[{}] + cell.{})", place_of(axis), "xyz"[place_of(axis)]);
  }

  std::string extent(std::size_t axis) const override {
    return fmt::format("arguments.domain.extent[{}]", place_of(axis));
  }

  std::string is_in_box() const override { return "true"; }

  /// A field whose neighbours are not read can use any window of its layout.
  void list_windows() {
    for (const ir::Value& value : program_.values) {
      if (value.op == ir::Op::read) {
        const ir::Value& field = program_[value.operands[0]];
        windows_.emplace(group_.layouts.fields[field.slot].layout, field.rule);
      }
    }
    for (std::size_t layout = 0; layout < group_.layouts.unit_strides.size(); ++layout) {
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

  std::string reduction_identifier(std::size_t slot, std::string_view ending) const {
    return identifier(program_.reductions[slot].name, ending, slot);
  }

  std::string results_of(const ir::Store& store) const {
    return field_identifier(program_, store.field,
                            program_.fields[store.field].components > 0
                                ? fmt::format("results{}", store.component)
                                : "results");
  }

  void emit_types() {
    const auto& [cells, threads, min_blocks] = group_.tiling;
    const std::array<std::pair<int, int>, 3> sizes{
        {{cells.x, threads.x}, {cells.y, threads.y}, {cells.z, threads.z}}};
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
    line_("using Tile = TileOf<{}, AxisX, AxisY, AxisZ, Staging::{}>;",
          group_.layouts.has_wide_indices ? "long long" : "int",
          std::to_array({"none", "own_rows", "all_rows"})
              .at(static_cast<std::size_t>(group_.staging)));
    for (std::size_t slot = 0; const ir::Reduction& reduction : program_.reductions) {
      line_("using {} = {};", reduction_identifier(slot++, "operator"),
            reduction.op == ir::Op::add   ? "Sum"
            : reduction.op == ir::Op::min ? "Min"
                                          : "Max");
    }
  }

  static ir::ValueType type_of_total(const ir::Reduction& reduction) {
    return reduction.op == ir::Op::add ? ir::ValueType::scalar : ir::ValueType::real;
  }

  void emit_kernel() {
    line_(
        "\nextern \"C\" __global__ void __launch_bounds__(Tile::threads, {})\n{}(const Arguments "
        "arguments) {{",
        group_.tiling.min_blocks, name_);
    line_("  const Tile tile{{arguments.domain}};");
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      line_("  {} {} = {}::start();", type_name(type_of_total(program_.reductions[slot])),
            reduction_identifier(slot, "total"), reduction_identifier(slot, "operator"));
    }
    line_("  if (tile.is_active()) {{");
    emit_windows();
    emit_cells();
    emit_stores();
    line_("  }}");
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      line_(
          "  reduce_block<{}, Tile::threads>(\n      {}, arguments.partials + {} * "
          "arguments.blocks + blockIdx.x);",
          reduction_identifier(slot, "operator"), reduction_identifier(slot, "total"), slot);
    }
    line_("}}");
  }

  void emit_windows() {
    const auto staged = std::ranges::find(program_.values, ir::Op::field, &ir::Value::op);
    for (std::ptrdiff_t number = 0; const auto& [layout, rule] : windows_) {
      const bool stages =
          group_.staging != Staging::none && window_of(staged->slot, staged->rule) == number;
      line_(
          "    const {0}Window<Tile, Rule{3}, {4}> window{1}{{tile, arguments.layouts[{2}], "
          "arguments.rule{3}{5}}};",
          stages ? "Staged" : "", number++, layout, rule, bool{group_.layouts.unit_strides[layout]},
          stages ? ", arguments." + field_identifier(program_, staged->slot) : "");
    }
  }

  void emit_cells() {
    for (const ir::Store& store : program_.stores) {
      line_("    {} {}[Tile::cells];", element_name(program_, store.field), results_of(store));
    }
    line_(
        "#pragma unroll\n    for (int at = 0; at < Tile::cells; ++at) {{\n      const Cell cell = "
        "Tile::cell(at);");
    const CellWriter cell{program_, *this, program_.results(), line_, "      "};
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      for (const ir::Id term : program_.reductions[slot].terms) {
        line_("      {0} = tile.covers(cell) ? {1}::combine({0}, {2}) : {0};",
              reduction_identifier(slot, "total"), reduction_identifier(slot, "operator"),
              cell.code_of(term, type_of_total(program_.reductions[slot])));
      }
    }
    for (const ir::Store& store : program_.stores) {
      line_("      {}[at] = {};", results_of(store),
            cell.code_of(store.value, program_[store.value].type));
    }
    line_("    }}");
  }

  void emit_stores() {
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      line_("    pin({});", reduction_identifier(slot, "total"));
    }
    for (const ir::Store& store : program_.stores) {
      line_("    finish_reading({});", results_of(store));
    }
    for (const ir::Store& store : program_.stores) {
      line_("    window{}.store(arguments.{}, {}, {});", window_of(store.field),
            field_identifier(program_, store.field), store.component, results_of(store));
    }
  }

  void emit_finish() {
    line_("\nextern \"C\" __global__ void __launch_bounds__({})\n{}(const Arguments arguments) {{",
          finish_threads, finish_name(name_));
    for (std::size_t slot = 0; slot < program_.reductions.size(); ++slot) {
      line_(
          "  reduce_partials<{}, {}>(\n      arguments.partials + {} * arguments.blocks, "
          "arguments.blocks, arguments.{});",
          reduction_identifier(slot, "operator"), finish_threads, slot,
          reduction_identifier(slot, "result"));
    }
    line_("}}");
  }

  const Group& group_;
  const std::string& name_;
  const ir::Program& program_ = group_.program;
  const Axes& axes_ = group_.layouts.axes;
  const std::set<std::size_t> rules_ = rules_in_use(program_);
  std::set<Window> windows_;
  SourceWriter line_;
};

}  // namespace

KernelCode emit_sweep(const Group& group, const std::string& name) {
  return SweepEmitter{group, name}.emit();
}

}  // namespace kiln::detail
