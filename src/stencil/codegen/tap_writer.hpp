#pragma once

#include "stencil/codegen/cell_writer.hpp"
#include "stencil/schedule/fusion.hpp"

namespace kiln::detail {

/// Writes the parts of a pass that deal with its tables: its taps, and its reductions. Each
/// function is for one place in the kernel, and writes nothing if the pass has no need of it.
class TapWriter {
 public:
  TapWriter(const MarchShape& shape, SourceWriter& line) : shape_{shape}, line_{line} {}

  void add_blocks(std::vector<std::string>& blocks) const;

  /// Tells the march where it must take the code that has taps.
  void define_gap();
  /// Before the steps at one plane.
  void open_plane();
  /// For the array `plane`, which holds `value` at the plane of `step`.
  void apply(ir::Id value, const std::string& plane, std::string_view step);

  /// A thread keeps a total for each of its steps: these are the members, and their first values.
  void declare_totals();
  void start_totals();
  /// Before, within and after the loop over a thread's cells.
  void open_totals();
  void add_terms(const CellWriter& cell);
  void close_totals();
  /// After the march.
  void leave_totals();

 private:
  std::string total(std::size_t slot) const;
  std::string leave(std::size_t slot, std::string_view number) const;

  const MarchShape& shape_;
  SourceWriter& line_;
  const ir::Program& program_ = shape_.fusion.program;
  const std::set<std::size_t> tables_ = tables_in_use(program_);
};

}  // namespace kiln::detail
