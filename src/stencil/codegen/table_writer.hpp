#pragma once

#include "stencil/codegen/cell_writer.hpp"
#include "stencil/schedule/fusion.hpp"

namespace kiln::detail {

/// Writes the parts of a pass that deal with its tables: its point operations, and its reductions.
/// Each function is for one place in the kernel, and writes nothing if the pass has no need of it.
class TableWriter {
 public:
  TableWriter(const MarchShape& shape, SourceWriter& line) : shape_{shape}, line_{line} {}

  void add_headers(std::vector<std::string>& headers) const;

  /// Defines `gap`, which tells the march how many planes it can take before the next with a point.
  void define_gap();
  /// Goes before the steps at one plane. A resident tile finds its points here, once.
  void open_plane();
  /// Writes the point operations on `value`, which the array `plane` holds at the plane of `step`.
  void apply(ir::Id value, const std::string& plane, std::string_view step);

  /// A thread keeps a total for each of its steps. These two declare and initialise the totals.
  void declare_totals();
  void start_totals();
  /// These three go before, within and after the loop over a thread's cells.
  void open_totals();
  void add_terms(const CellWriter& cell);
  void close_totals();
  /// Goes after the march, and stores each warp's totals as partials.
  void store_totals();

 private:
  std::string total(std::size_t slot) const;
  std::string store(std::size_t slot, std::string_view number) const;

  const MarchShape& shape_;
  SourceWriter& line_;
  const ir::Program& program_ = shape_.fusion.program;
  const std::set<std::size_t> tables_ = tables_in_use(program_);
};

}  // namespace kiln::detail
