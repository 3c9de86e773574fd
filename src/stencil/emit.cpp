#include "stencil/emit.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "stencil/emit_cell.hpp"
#include "stencil/source_writer.hpp"

namespace kiln::detail {
namespace {

using Role = Symbol::Role;

std::vector<std::string> blocks_for(const Analysis& analysis, const Plan& plan) {
  std::vector<std::string> blocks{"stencil/axis", "stencil/tile",   "stencil/line",
                                  "stencil/pack", "stencil/window", "stencil/arithmetic"};
  if (plan.staging != Staging::none) {
    blocks.emplace_back("stencil/stage");
  }
  if (!analysis.all(Role::reduction).empty()) {
    blocks.emplace_back("stencil/reduce");
  }
  return blocks;
}

class Emitter final : CellDialect {
 public:
  Emitter(const Analysis& analysis, std::span<const AxisBoundary> boundaries, const Plan& plan)
      : analysis_{analysis},
        boundaries_{boundaries},
        plan_{plan},
        fields_{analysis.all(Role::field)},
        reductions_{analysis.all(Role::reduction)} {}

  std::string emit() && {
    emit_types();
    emit_arguments();
    emit_sweep();
    if (!reductions_.empty()) {
      emit_finish();
    }
    return line_.take();
  }

 private:
  std::string read(const Symbol& field, int component, const std::array<int, 3>& offset,
                   std::string_view type) const override {
    return fmt::format("window{}.load<{}>(arguments.{}, {}, cell, {{{}}})",
                       plan_.fields[field.slot].layout, type, identifier(field, "field"), component,
                       fmt::join(offset, ", "));
  }

  std::string index(std::size_t axis) const override {
    return fmt::format("(0LL + tile.start[{}] + cell.{})", axis, "xyz"[axis]);
  }

  std::string extent(std::size_t axis) const override {
    return fmt::format("arguments.layouts[{}].extent[{}]", plan_.lead_layout, axis);
  }

  bool reduces() const override { return true; }

  void emit_types() {
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::size_t own = plan_.axes[axis];
      const AxisBoundary rule = own < boundaries_.size() ? boundaries_[own] : AxisBoundary{};
      const auto [before, after] = reach_along(analysis_, own);
      line_.declare_axis(
          axis, plan_, {before, after},
          {before > 0 ? rule.low : Boundary::ghost, after > 0 ? rule.high : Boundary::ghost});
    }
    line_("using Tile = TileOf<{}, AxisX, AxisY, AxisZ, Staging::{}>;",
          plan_.has_wide_indices ? "long long" : "int",
          std::to_array({"none", "own_rows", "all_rows"})
              .at(static_cast<std::size_t>(plan_.staging)));
    for (const Symbol* reduction : reductions_) {
      line_("using {} = {};", identifier(*reduction, "operator"),
            reduction->reduction == "+="     ? "Sum"
            : reduction->reduction == "min=" ? "Min"
                                             : "Max");
    }
  }

  void emit_arguments() {
    line_("\nstruct Arguments {{\n  Domain domain;\n  Layout layouts[{}];",
          plan_.unit_strides.size());
    for (const Symbol* field : fields_) {
      line_("  {}{}* {};", field->written.empty() ? "const " : "",
            element_name(plan_.fields[field->slot]), identifier(*field, "field"));
    }
    for (const Symbol* scalar : analysis_.all(Role::scalar)) {
      line_("  double {};", identifier(*scalar, "scalar"));
    }
    for (const Symbol* reduction : reductions_) {
      line_("  double* {};", identifier(*reduction, "result"));
    }
    line_("  double* partials;\n  long long blocks;\n}};");
  }

  void emit_sweep() {
    line_(
        "\nextern \"C\" __global__ void __launch_bounds__(Tile::threads, {})\nsweep(const "
        "Arguments arguments) {{",
        plan_.tiling.min_blocks);
    line_("  const Tile tile{{arguments.domain}};");
    for (const Symbol* reduction : reductions_) {
      line_("  {} {} = {}::start();", reduction->reduction == "+=" ? "double" : "Real",
            identifier(*reduction, "total"), identifier(*reduction, "operator"));
    }
    line_("  if (tile.is_active()) {{");
    emit_tile();
    line_("  }}");
    for (const Symbol* reduction : reductions_) {
      line_(
          "  reduce_block<{}, Tile::threads>(\n      {}, arguments.partials + {} * "
          "arguments.blocks + blockIdx.x);",
          identifier(*reduction, "operator"), identifier(*reduction, "total"), reduction->slot);
    }
    line_("}}");
  }

  void emit_tile() {
    for (std::size_t layout = 0; layout < plan_.unit_strides.size(); ++layout) {
      const auto staged = std::ranges::find_if(fields_, [&](const Symbol* field) {
        return plan_.staging != Staging::none && field->written.empty() &&
               plan_.fields[field->slot].layout == layout;
      });
      const bool stages = staged != fields_.end();
      line_(
          "    const {0}Window<Tile, {2}> window{1}{{tile, arguments.layouts[{1}], "
          "arguments.domain{3}}};",
          stages ? "Staged" : "", layout, bool{plan_.unit_strides[layout]},
          stages ? ", arguments." + identifier(**staged, "field") : "");
    }
    for (const Symbol* field : fields_) {
      for (const int component : field->written) {
        line_("    Real {}[Tile::cells];", results_name(*field, component));
      }
    }
    line_(
        "#pragma unroll\n    for (int at = 0; at < Tile::cells; ++at) {{\n      const Cell cell = "
        "Tile::cell(at);");
    for (const std::string& statement : emit_cell(analysis_, plan_, boundaries_, *this)) {
      line_("      {}", statement);
    }
    line_("    }}");
    for (const Symbol* reduction : reductions_) {
      line_("    pin({});", identifier(*reduction, "total"));
    }
    for (const Symbol* field : fields_) {
      for (const int component : field->written) {
        line_("    finish_reading({});", results_name(*field, component));
      }
    }
    for (const Symbol* field : fields_) {
      for (const int component : field->written) {
        line_("    window{}.store(arguments.{}, {}, {});", plan_.fields[field->slot].layout,
              identifier(*field, "field"), component, results_name(*field, component));
      }
    }
  }

  void emit_finish() {
    line_(
        "\nextern \"C\" __global__ void __launch_bounds__({}) finish(const Arguments arguments) {{",
        finish_threads);
    for (const Symbol* reduction : reductions_) {
      line_(
          "  reduce_partials<{}, {}>(\n      arguments.partials + {} * arguments.blocks, "
          "arguments.blocks, arguments.{});",
          identifier(*reduction, "operator"), finish_threads, reduction->slot,
          identifier(*reduction, "result"));
    }
    line_("}}");
  }

  const Analysis& analysis_;
  std::span<const AxisBoundary> boundaries_;
  const Plan& plan_;
  std::vector<const Symbol*> fields_;
  std::vector<const Symbol*> reductions_;
  SourceWriter line_{analysis_, plan_, blocks_for(analysis_, plan_)};
};

}  // namespace

std::string emit_source(const Analysis& analysis, std::span<const AxisBoundary> boundaries,
                        const Plan& plan) {
  return Emitter{analysis, boundaries, plan}.emit();
}

}  // namespace kiln::detail
