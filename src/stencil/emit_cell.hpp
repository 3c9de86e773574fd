#pragma once

#include <string>
#include <vector>

#include "stencil/plan.hpp"

namespace kiln::detail {

/// The C++ name for something of the user's. Its ending keeps it from being a keyword, a macro, or
/// the name for anything else.
std::string identifier(const Symbol& symbol, std::string_view ending);

/// The array in which a tile's new values of a field's component await their store.
std::string results_name(const Symbol& field, int component);

/// How one kind of kernel spells what a cell's code asks of it. Axes are x, y and z.
class CellDialect {
 public:
  CellDialect() = default;
  CellDialect(const CellDialect&) = delete;
  CellDialect& operator=(const CellDialect&) = delete;
  virtual ~CellDialect() = default;

  virtual std::string read(const Symbol& field, int component, const std::array<int, 3>& offset,
                           std::string_view type) const = 0;
  virtual std::string index(std::size_t axis) const = 0;
  virtual std::string extent(std::size_t axis) const = 0;
  /// If not, the statements that reduce are left out.
  virtual bool reduces() const = 0;
};

/// The lines of code that update the cell `at` of a tile.
std::vector<std::string> emit_cell(const Analysis& analysis, const Plan& plan,
                                   std::span<const AxisBoundary> boundaries,
                                   const CellDialect& dialect);

}  // namespace kiln::detail
