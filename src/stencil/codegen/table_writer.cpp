#include "stencil/codegen/table_writer.hpp"

namespace kiln::detail {

void TableWriter::add_headers(std::vector<std::string>& headers) const {
  if (!tables_.empty()) {
    headers.insert(headers.end(), {"points/table", "pass/point_op"});
  }
  if (!program_.reductions.empty()) {
    headers.insert(headers.end(), {"stencil/reduce", "pass/totals"});
  }
}

void TableWriter::define_gap() {
  const bool has_gaps = !tables_.empty() && !shape_.is_resident;
  line_("  static constexpr bool has_gaps = {};\n", has_gaps);
  if (has_gaps) {
    line_(
        "  static __device__ int gap(int plane, const Arguments& arguments, Shared&, Planes&, "
        "Steps&) {{");
    std::string least;
    for (const std::size_t table : tables_) {
      const std::string own = fmt::format("arguments.table{}.index.gaps[plane]", table + 1);
      least = least.empty() ? own : fmt::format("min({}, {})", least, own);
    }
    line_("    return {};\n  }}\n", least);
  }
}

void TableWriter::open_plane() {
  if (!shape_.is_resident) {
    return;
  }
  for (const std::size_t table : tables_) {
    line_("    const PointOp<Column> point_op{0}{{arguments.table{0}, step, true}};", table + 1);
  }
}

void TableWriter::apply(ir::Id value, const std::string& plane, std::string_view step) {
  const auto found = shape_.fusion.point_ops.of_plane.find(value);
  if (found == shape_.fusion.point_ops.of_plane.end()) {
    return;
  }
  for (const ir::Id id : found->second) {
    const ir::Value& point_op = program_[id];
    line_("        {}.{}({}, arguments.clock, {});  // {}",
          shape_.is_resident ? fmt::format("point_op{}", point_op.whole)
                             : fmt::format("PointOp<Column>{{arguments.table{}, {}, false}}",
                                           point_op.whole, step),
          point_op.is_scatter()
              ? fmt::format("scatter<{}, {}>", element_name(program_, point_op.element),
                            point_op.op == ir::Op::scatter_add)
              : "gather",
          step, plane, identifier(program_.points[point_op.slot].name, "points", point_op.slot));
  }
}

std::string TableWriter::total(std::size_t slot) const {
  return fmt::format("steps.{}[{}]", reduction_identifier(program_, slot, "totals"),
                     shape_.is_resident ? "0" : "number");
}

std::string TableWriter::store(std::size_t slot, std::string_view number) const {
  return fmt::format("arguments.partials[{}].store<{}, Column>({}, arguments.clock.row + {});",
                     slot, reduction_identifier(program_, slot, "operator"), total(slot), number);
}

void TableWriter::declare_totals() {
  for (std::size_t slot = 0; const ir::Reduction& reduction : program_.reductions) {
    line_("  {} {}[{}];", type_name(type_of_total(reduction)),
          reduction_identifier(program_, slot++, "totals"),
          shape_.is_resident ? "1" : "Column::warp_depth");
  }
}

void TableWriter::start_totals() {
  for (std::size_t slot = 0; !shape_.is_resident && slot < program_.reductions.size(); ++slot) {
    line_("#pragma unroll\n  for (int number = 0; number < Column::warp_depth; ++number) {{");
    line_("    {} = {}::start();\n  }}", total(slot),
          reduction_identifier(program_, slot, "operator"));
  }
}

void TableWriter::open_totals() {
  if (!program_.reductions.empty()) {
    line_("        const unsigned counted = stage.own_cells();");
  }
  for (std::size_t slot = 0; shape_.is_resident && slot < program_.reductions.size(); ++slot) {
    line_("        {} = {}::start();", total(slot),
          reduction_identifier(program_, slot, "operator"));
  }
}

void TableWriter::add_terms(const CellWriter& cell) {
  for (std::size_t slot = 0; const ir::Reduction& reduction : program_.reductions) {
    for (const ir::Id term : reduction.terms) {
      line_("          {0} = counted >> at & 1 ? {1}::combine({0}, {2}) : {0};", total(slot),
            reduction_identifier(program_, slot, "operator"),
            cell.code_of(term, type_of_total(reduction)));
    }
    ++slot;
  }
}

void TableWriter::close_totals() {
  for (std::size_t slot = 0; shape_.is_resident && slot < program_.reductions.size(); ++slot) {
    line_("        {}", store(slot, "number"));
  }
}

void TableWriter::store_totals() {
  for (std::size_t slot = 0; !shape_.is_resident && slot < program_.reductions.size(); ++slot) {
    line_("#pragma unroll\n  for (int number = 0; number < Column::warp_depth; ++number) {{");
    line_("    const int own = Column::warp_in_pipeline() * Column::warp_depth + number;");
    line_("    if (own < arguments.grid.steps) {{\n      {}\n    }}\n  }}", store(slot, "own"));
  }
}

}  // namespace kiln::detail
