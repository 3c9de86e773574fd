#include "stencil/emit.hpp"

#include <algorithm>
#include <bit>

#include "embedded_kernels.hpp"
#include "stencil/emit_cell.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Role = Symbol::Role;

std::string_view name_of(Boundary boundary) {
  return std::to_array<std::string_view>(
             {"ghost", "reflect", "mirror", "nearest", "wrap", "constant"})
      .at(static_cast<std::size_t>(boundary));
}

std::string element_name(const Plan::Field& field) {
  if (field.kind == TypeKind::floating || field.kind == TypeKind::boolean) {
    return field.kind == TypeKind::floating ? "Real" : "bool";
  }
  const auto names = std::to_array<std::string_view>({"char", "short", "int", "long long"});
  return fmt::format("{} {}", field.kind == TypeKind::signed_integer ? "signed" : "unsigned",
                     names.at(static_cast<std::size_t>(std::countr_zero(field.size))));
}

/// A file's name is the only text that was never parsed, so little of it is let through.
std::string harmless(std::string_view path) {
  std::string name{path.substr(path.rfind('/') + 1)};
  std::ranges::replace_if(
      name, [](char c) { return c < ' ' || (!is_word(c) && !contains(".- ", {&c, 1})); }, '_');
  return name;
}

class Emitter {
 public:
  Emitter(const Analysis& analysis, std::span<const AxisBoundary> boundaries, const Plan& plan)
      : analysis_{analysis},
        boundaries_{boundaries},
        plan_{plan},
        fields_{analysis.all(Role::field)},
        reductions_{analysis.all(Role::reduction)} {}

  std::string emit() && {
    line("// Made by Kiln from {}, for {} arrays. Its building blocks come first, and the",
         harmless(analysis_.file), plan_.is_double ? "double" : "float");
    line("// stencil itself last.");
    for (const std::string_view block :
         {"tile", "line", "pack", "window", "stage", "arithmetic", "reduce"}) {
      if ((block != "reduce" || !reductions_.empty()) &&
          (block != "stage" || plan_.staging != Staging::none)) {
        line("\n{}", trim(embedded_kernels().at(fmt::format("stencil/{}.cuh", block))));
      }
    }
    line("\n// The stencil.\n");
    emit_types();
    emit_arguments();
    emit_sweep();
    if (!reductions_.empty()) {
      emit_finish();
    }
    return std::move(text_);
  }

 private:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_.append(fmt::format(format, std::forward<Arguments>(arguments)...)).push_back('\n');
  }

  void emit_types() {
    const Tiling& tiling = plan_.tiling;
    const std::array cells{tiling.cells.x, tiling.cells.y, tiling.cells.z};
    const std::array threads{tiling.threads.x, tiling.threads.y, tiling.threads.z};
    line("using Real = {};", plan_.is_double ? "double" : "float");
    for (std::size_t axis = 0; axis < 3; ++axis) {
      const std::size_t own = plan_.axes[axis];
      const AxisBoundary rule = own < boundaries_.size() ? boundaries_[own] : AxisBoundary{};
      const auto [before, after] = reach_along(analysis_, own);
      line("using Axis{} = Axis<{}, {}, {}, {}, Boundary::{}, Boundary::{}, {}>;", "XYZ"[axis],
           cells[axis], threads[axis], before, after,
           name_of(before > 0 ? rule.low : Boundary::ghost),
           name_of(after > 0 ? rule.high : Boundary::ghost), own);
    }
    line("using Tile = TileOf<{}, AxisX, AxisY, AxisZ, Staging::{}>;",
         plan_.has_wide_indices ? "long long" : "int",
         std::to_array({"none", "own_rows", "all_rows"})
             .at(static_cast<std::size_t>(plan_.staging)));
    for (const Symbol* reduction : reductions_) {
      line("using {} = {};", identifier(*reduction, "operator"),
           reduction->reduction == "+="     ? "Sum"
           : reduction->reduction == "min=" ? "Min"
                                            : "Max");
    }
  }

  void emit_arguments() {
    line("\nstruct Arguments {{\n  Domain domain;\n  Layout layouts[{}];",
         plan_.unit_strides.size());
    for (const Symbol* field : fields_) {
      line("  {}{}* {};", field->written.empty() ? "const " : "",
           element_name(plan_.fields[field->slot]), identifier(*field, "field"));
    }
    for (const Symbol* scalar : analysis_.all(Role::scalar)) {
      line("  double {};", identifier(*scalar, "scalar"));
    }
    for (const Symbol* reduction : reductions_) {
      line("  double* {};", identifier(*reduction, "result"));
    }
    line("  double* partials;\n  long long blocks;\n}};");
  }

  void emit_sweep() {
    line(
        "\nextern \"C\" __global__ void __launch_bounds__(Tile::threads, {})\nsweep(const "
        "Arguments arguments) {{",
        plan_.tiling.min_blocks);
    line("  const Tile tile{{arguments.domain}};");
    for (const Symbol* reduction : reductions_) {
      line("  {} {} = {}::start();", reduction->reduction == "+=" ? "double" : "Real",
           identifier(*reduction, "total"), identifier(*reduction, "operator"));
    }
    line("  if (tile.is_active()) {{");
    emit_tile();
    line("  }}");
    for (const Symbol* reduction : reductions_) {
      line(
          "  reduce_block<{}, Tile::threads>(\n      {}, arguments.partials + {} * "
          "arguments.blocks + blockIdx.x);",
          identifier(*reduction, "operator"), identifier(*reduction, "total"), reduction->slot);
    }
    line("}}");
  }

  void emit_tile() {
    for (std::size_t layout = 0; layout < plan_.unit_strides.size(); ++layout) {
      const auto staged = std::ranges::find_if(fields_, [&](const Symbol* field) {
        return plan_.staging != Staging::none && field->written.empty() &&
               plan_.fields[field->slot].layout == layout;
      });
      const bool stages = staged != fields_.end();
      line(
          "    const {0}Window<Tile, {2}> window{1}{{tile, arguments.layouts[{1}], "
          "arguments.domain{3}}};",
          stages ? "Staged" : "", layout, bool{plan_.unit_strides[layout]},
          stages ? ", arguments." + identifier(**staged, "field") : "");
    }
    for (const Symbol* field : fields_) {
      for (const int component : field->written) {
        line("    Real {}[Tile::cells];", results_name(*field, component));
      }
    }
    line(
        "#pragma unroll\n    for (int at = 0; at < Tile::cells; ++at) {{\n      const Cell cell = "
        "Tile::cell(at);");
    const bool has_constant = std::ranges::any_of(boundaries_, [](const AxisBoundary& rule) {
      return rule.low == Boundary::constant || rule.high == Boundary::constant;
    });
    for (const std::string& statement : emit_cell(analysis_, plan_, has_constant)) {
      line("      {}", statement);
    }
    line("    }}");
    for (const Symbol* reduction : reductions_) {
      line("    pin({});", identifier(*reduction, "total"));
    }
    for (const Symbol* field : fields_) {
      for (const int component : field->written) {
        line("    finish_reading({});", results_name(*field, component));
      }
    }
    for (const Symbol* field : fields_) {
      for (const int component : field->written) {
        line("    window{}.store(arguments.{}, {}, {});", plan_.fields[field->slot].layout,
             identifier(*field, "field"), component, results_name(*field, component));
      }
    }
  }

  void emit_finish() {
    line(
        "\nextern \"C\" __global__ void __launch_bounds__({}) finish(const Arguments arguments) {{",
        finish_threads);
    for (const Symbol* reduction : reductions_) {
      line(
          "  reduce_partials<{}, {}>(\n      arguments.partials + {} * arguments.blocks, "
          "arguments.blocks, arguments.{});",
          identifier(*reduction, "operator"), finish_threads, reduction->slot,
          identifier(*reduction, "result"));
    }
    line("}}");
  }

  const Analysis& analysis_;
  std::span<const AxisBoundary> boundaries_;
  const Plan& plan_;
  std::vector<const Symbol*> fields_;
  std::vector<const Symbol*> reductions_;
  std::string text_;
};

}  // namespace

std::string emit_source(const Analysis& analysis, std::span<const AxisBoundary> boundaries,
                        const Plan& plan) {
  return Emitter{analysis, boundaries, plan}.emit();
}

}  // namespace kiln::detail
