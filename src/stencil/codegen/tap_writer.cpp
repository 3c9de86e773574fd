#include "stencil/codegen/tap_writer.hpp"

namespace kiln::detail {

void TapWriter::add_blocks(std::vector<std::string>& blocks) const {
  if (!tables_.empty()) {
    blocks.insert(blocks.end(), {"points/table", "pass/taps"});
  }
  if (!program_.reductions.empty()) {
    blocks.insert(blocks.end(), {"stencil/reduce", "pass/totals"});
  }
}

void TapWriter::define_gap() {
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

void TapWriter::open_plane() {
  for (const std::size_t table : shape_.is_resident ? tables_ : std::set<std::size_t>{}) {
    line_("    const Tap<Column> tap{0}{{arguments.table{0}, step, true}};", table + 1);
  }
}

void TapWriter::apply(ir::Id value, const std::string& plane, std::string_view step) {
  const auto found = shape_.fusion.taps.of_plane.find(value);
  if (found == shape_.fusion.taps.of_plane.end()) {
    return;
  }
  for (const ir::Id id : found->second) {
    const ir::Value& tap = program_[id];
    line_("        {}.{}({}, arguments.clock, {});  // {}",
          shape_.is_resident
              ? fmt::format("tap{}", tap.whole)
              : fmt::format("Tap<Column>{{arguments.table{}, {}, false}}", tap.whole, step),
          tap.is_scatter() ? fmt::format("scatter<{}, {}>", element_name(program_, tap.element),
                                         tap.op == ir::Op::scatter_add)
                           : "gather",
          step, plane, identifier(program_.points[tap.slot].name, "points", tap.slot));
  }
}

std::string TapWriter::total(std::size_t slot) const {
  return fmt::format("steps.{}[{}]", reduction_identifier(program_, slot, "totals"),
                     shape_.is_resident ? "0" : "number");
}

std::string TapWriter::leave(std::size_t slot, std::string_view number) const {
  return fmt::format("arguments.partials[{}].leave<{}, Column>({}, arguments.clock.row + {});",
                     slot, reduction_identifier(program_, slot, "operator"), total(slot), number);
}

void TapWriter::declare_totals() {
  for (std::size_t slot = 0; const ir::Reduction& reduction : program_.reductions) {
    line_("  {} {}[{}];", type_name(type_of_total(reduction)),
          reduction_identifier(program_, slot++, "totals"),
          shape_.is_resident ? "1" : "Column::stage_depth");
  }
}

void TapWriter::start_totals() {
  for (std::size_t slot = 0; !shape_.is_resident && slot < program_.reductions.size(); ++slot) {
    line_("#pragma unroll\n  for (int number = 0; number < Column::stage_depth; ++number) {{");
    line_("    {} = {}::start();\n  }}", total(slot),
          reduction_identifier(program_, slot, "operator"));
  }
}

void TapWriter::open_totals() {
  if (!program_.reductions.empty()) {
    line_("        const unsigned counted = stage.own_cells();");
  }
  for (std::size_t slot = 0; shape_.is_resident && slot < program_.reductions.size(); ++slot) {
    line_("        {} = {}::start();", total(slot),
          reduction_identifier(program_, slot, "operator"));
  }
}

void TapWriter::add_terms(const CellWriter& cell) {
  for (std::size_t slot = 0; const ir::Reduction& reduction : program_.reductions) {
    for (const ir::Id term : reduction.terms) {
      line_("          {0} = counted >> at & 1 ? {1}::combine({0}, {2}) : {0};", total(slot),
            reduction_identifier(program_, slot, "operator"),
            cell.code_of(term, type_of_total(reduction)));
    }
    ++slot;
  }
}

void TapWriter::close_totals() {
  for (std::size_t slot = 0; shape_.is_resident && slot < program_.reductions.size(); ++slot) {
    line_("        {}", leave(slot, "number"));
  }
}

void TapWriter::leave_totals() {
  for (std::size_t slot = 0; !shape_.is_resident && slot < program_.reductions.size(); ++slot) {
    line_("#pragma unroll\n  for (int number = 0; number < Column::stage_depth; ++number) {{");
    line_("    const int own = Column::stage() * Column::stage_depth + number;");
    line_("    if (own < arguments.course.steps) {{\n      {}\n    }}\n  }}", leave(slot, "own"));
  }
}

}  // namespace kiln::detail
