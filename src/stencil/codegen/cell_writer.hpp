#pragma once

#include <map>

#include "stencil/codegen/source_writer.hpp"

namespace kiln::detail {

/// How one kind of kernel (a sweep, a march, or one at points) spells the reads, indices and so on
/// in a cell's code. Axes are the array's own.
class CellDialect {
 public:
  CellDialect() = default;
  CellDialect(const CellDialect&) = delete;
  CellDialect& operator=(const CellDialect&) = delete;
  virtual ~CellDialect() = default;

  /// Whether a value is read from somewhere, and not worked out here.
  virtual bool is_read(ir::Id value) const = 0;
  virtual std::string read(ir::Id value, const ir::Offset& offset, std::string_view type) const = 0;
  /// Whether `read_either` can take these two values.
  virtual bool can_read_either(ir::Id /*first*/, ir::Id /*second*/) const { return false; }
  /// One read in place of two and a choice between them.
  virtual std::string read_either(const std::string& /*is_first*/, ir::Id /*first*/,
                                  ir::Id /*second*/) const {
    return {};
  }
  virtual std::string index(std::size_t axis) const = 0;
  virtual std::string extent(std::size_t axis) const = 0;
  virtual std::string is_in_box() const = 0;
  virtual std::string step() const = 0;
  /// The place in a series' row.
  virtual std::string point() const { return "0"; }
};

/// Writes the statements that work out some values for one cell.
class CellWriter {
 public:
  /// Each line goes to `out`, after `indent`.
  CellWriter(const ir::Program& program, const CellDialect& dialect,
             const std::vector<ir::Id>& results, SourceWriter& out, std::string_view indent);

  /// The code of one of the results, converted to `type`.
  std::string code_of(ir::Id value, ir::ValueType type) const;
  /// The code of one of the results, as an `int` if it is a whole number that fits.
  std::string narrow_code_of(ir::Id value) const;

 private:
  /// Writes the statements for `root`, after those of all that it needs.
  void write(ir::Id root);
  std::string expression_for(ir::Id id) const;
  std::string name_for(ir::Id id);
  /// Whether a value chooses between two reads that nothing else needs, so that one read will do.
  bool is_chosen_read(ir::Id id) const;
  std::span<const ir::Id> operands_of(ir::Id id) const;

  const ir::Program& program_;
  const CellDialect& dialect_;
  SourceWriter& out_;
  std::string_view indent_;
  std::map<ir::Id, int> uses_;
  std::set<ir::Id> chosen_reads_;
  std::map<ir::Id, std::string> code_;
  int definitions_ = 0;
  int line_ = 0;
};

}  // namespace kiln::detail
