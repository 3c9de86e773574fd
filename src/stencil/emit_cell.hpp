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

/// The lines of code that update the cell `at` of a tile.
std::vector<std::string> emit_cell(const Analysis& analysis, const Plan& plan,
                                   bool has_constant_boundary);

}  // namespace kiln::detail
