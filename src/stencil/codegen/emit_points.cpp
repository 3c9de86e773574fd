#include <algorithm>

#include "stencil/codegen/cell_writer.hpp"
#include "stencil/codegen/emit.hpp"
#include "stencil/codegen/point_arguments.hpp"
#include "stencil/ir/builder.hpp"

namespace kiln::detail {
namespace {

void declare_set(SourceWriter& line, const ir::Program& program, std::size_t points) {
  line("using Set = Points<{}, {}>;", element_name(program, program.points[points].element),
       program.rank);
}

std::vector<std::string> point_headers(std::size_t batch_rank) {
  std::vector<std::string> headers{"stencil/arithmetic",      "stencil/wide", "stencil/element",
                                   "stencil/series",          "points/table", "points/points",
                                   "stencil/dependent_launch"};
  if (batch_rank > 0) {
    headers.emplace_back("stencil/batch");
  }
  return headers;
}

class PointEmitter final : CellDialect {
 public:
  PointEmitter(const Group& group, const std::string& name) : group_{group}, name_{name} {}

  KernelCode emit() && {
    const std::size_t batch_rank = group_.layouts.batch_rank;
    if (group_.points) {
      declare_set(line_, program_, *group_.points);
    }
    line_("\n{}", declare_point_arguments(group_));
    line_.open_kernel(name_, "point_threads", 1, program_, batch_rank);
    line_.fetch_scalars(program_);
    if (batch_rank > 0) {
      emit_moves();
    }
    line_("  const long long row = point_thread() / arguments.threads;");
    line_("  if (row >= arguments.steps) {{\n    return;\n  }}");
    line_("  [[maybe_unused]] const long long now = arguments.clock.now() + row;");
    program_.stores.empty() ? emit_rows() : emit_scatter(program_[program_.stores[0].value]);
    line_("}}");
    return {name_, point_headers(batch_rank), line_.take()};
  }

 private:
  bool is_read(ir::Id value) const override { return program_[value].op == ir::Op::gather; }

  std::string read(ir::Id value, const ir::Offset& /*offset*/,
                   std::string_view type) const override {
    const ir::Id field = program_[value].operands[0];
    return fmt::format(
        "gather<{}>(position, arguments.box, {}, arguments.{})", type,
        table_of(program_[value])
            ? fmt::format("TableCells<Real>{{arguments.table{}, row}}", program_[value].whole)
            : "arguments." + cells_identifier(program_, field, false),
        cells_identifier(program_, field, true));
  }

  std::string extent(std::size_t axis) const override {
    return fmt::format("arguments.grid.end[{}]", place_in(group_.layouts.axes, axis));
  }

  // A value of points has neither of these.
  std::string index(std::size_t /*axis*/) const override { return {}; }
  std::string is_in_box() const override { return {}; }

  std::string step() const override { return "now"; }
  std::string point() const override { return "point"; }

  void emit_moves() {
    line_("  arguments.index.move(item.number);");
    if (group_.points) {
      line_("  item.move(arguments.points.data, given.points_batch);");
    }
    for_each_cells(program_, [&](ir::Id field, bool is_rim) {
      line_("  item.move(arguments.{0}.data, given.{0}_batch);",
            cells_identifier(program_, field, is_rim));
    });
  }

  bool has_gathers() const {
    return std::ranges::count(program_.values, ir::Op::gather, &ir::Value::op) > 0;
  }

  /// Whether this kernel reads anything that a kernel of the step writes.
  bool reads_results() const {
    return has_gathers() || std::ranges::any_of(program_.values, [&](const ir::Value& value) {
             return value.op == ir::Op::series && program_.series[value.slot].is_written;
           });
  }

  void emit_rows() {
    line_("  const long long point = point_thread() % arguments.threads;");
    if (has_gathers()) {
      line_("  const auto position = arguments.points[point];");
    }
    line_("  await_previous_kernel();");
    const CellWriter cell{program_, *this, program_.results(), line_, "  "};
    for (const ir::Row& row : program_.rows) {
      line_("  arguments.{}.at(now, point) = {};",
            series_identifier(program_, {row.series, row.component}),
            to_element(program_, program_.series[row.series].element,
                       cell.narrow_code_of(row.value)));
    }
  }

  void emit_scatter(const ir::Value& scatter) {
    const ir::ValueType type = summing_type(program_, scatter);
    const bool adds = scatter.op == ir::Op::scatter_add;
    line_(
        "  const EntriesOfCell<Set> entries{{arguments.points, arguments.index, point_thread() % "
        "arguments.threads}};");
    line_("  if (!entries.exists) {{\n    await_previous_kernel();\n    return;\n  }}");
    if (!table_of(scatter)) {
      line_("  auto& cell = arguments.{}[entries.corner().cell];",
            cells_identifier(program_, scatter.operands[0], false));
    }
    if (reads_results()) {
      line_("  await_previous_kernel();");
    }
    line_("  const {0} total = entries.total<{0}, {1}>([&]([[maybe_unused]] long long point) {{",
          type_name(type), adds);
    if (has_gathers()) {
      line_("    const auto position = arguments.points[point];");
    }
    const CellWriter cell{program_, *this, {scatter.operands[1]}, line_, "    "};
    line_("    return {};\n  }});", cell.code_of(scatter.operands[1], type));
    if (!reads_results()) {
      line_("  await_previous_kernel();");
    }
    if (table_of(scatter)) {
      line_("  arguments.table{}.at(row, entries.key) = total;", scatter.whole);
      return;
    }
    line_(
        "  cell = {};",
        to_element(program_, scatter.element,
                   adds ? fmt::format("static_cast<{}>(cell) + total", type_name(type)) : "total"));
  }

  const Group& group_;
  const std::string& name_;
  const ir::Program& program_ = group_.program;
  SourceWriter line_;
};

/// The kernel that combines the partials of passes into series, with a block for each step.
KernelCode emit_totals(const ir::Program& totals) {
  SourceWriter line;
  line.declare_reductions(totals);
  line("\n{}", declare_totals_arguments(totals));
  line.open_kernel("totals", std::to_string(finish_threads), 1, totals, 0);
  line("  double total;");
  for (std::size_t slot = 0; const ir::Reduction& reduction : totals.reductions) {
    line(
        "  reduce_partials<{0}, {1}>(\n      arguments.partials[{2}].values + blockIdx.x * "
        "arguments.partials[{2}].width, arguments.partials[{2}].width, &total);",
        reduction_identifier(totals, slot, "operator"), finish_threads, slot);
    line("{}", keep_total(totals, reduction.series.value_or(0), "arguments.clock.step + blockIdx.x",
                          "total"));
    ++slot;
  }
  line("}}");
  return {"totals", {"stencil/element", "stencil/series", "stencil/reduce"}, line.take()};
}

}  // namespace

KernelCode emit_points(const Group& group, const std::string& name) {
  return PointEmitter{group, name}.emit();
}

KernelCode emit_order(const ir::Program& program, std::size_t points, std::size_t batch_rank) {
  const std::string name = fmt::format("order_{}", points + 1);
  SourceWriter line;
  declare_set(line, program, points);
  line("\n{}", declare_order_arguments(batch_rank));
  line.open_kernel(name, "point_threads", 1, {}, batch_rank);
  if (batch_rank > 0) {
    line("  item.move(arguments.points.data, given.points_batch);");
  }
  line("  order_points(arguments.points, arguments.job, {});\n}}",
       batch_rank > 0 ? "item.number" : "0");
  std::vector<std::string> headers = point_headers(batch_rank);
  headers.emplace_back("points/order");
  return {name, headers, line.take()};
}

std::vector<KernelCode> emit_tables(const TablePlan& plan) {
  std::vector<KernelCode> kernels;
  for (const auto& [title, groups] : {std::pair{"before", &plan.before}, {"after", &plan.after}}) {
    for (std::size_t number = 0; const Group& group : *groups) {
      kernels.push_back(emit_points(group, fmt::format("{}_{}", title, ++number)));
    }
  }
  if (!plan.reductions.empty()) {
    kernels.push_back(emit_totals(totals_program(plan)));
  }
  return kernels;
}

}  // namespace kiln::detail
