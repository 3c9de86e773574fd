#pragma once

#include <array>
#include <set>
#include <string>
#include <vector>

#include "stencil/syntax.hpp"

namespace kiln::detail {

struct Symbol {
  enum class Role : std::uint8_t { field, scalar, temporary, reduction };

  std::string name;
  Role role;
  Position position;        ///< Of its first use.
  std::size_t slot = 0;     ///< Its place among the symbols of its role.
  std::string reduction{};  ///< The assignment.

  // For a field:
  int components = 0;       ///< How many it must have, or 0 if it has no such axis.
  std::set<int> written{};  ///< The components; 0 if it has none.
  std::array<int, 3> least{max_reach, max_reach, max_reach};  ///< Of its offsets, by axis.
  std::array<int, 3> most{-max_reach, -max_reach, -max_reach};

  bool has_neighbours_read() const;
};

/// A stencil's text, understood.
struct Analysis {
  std::string file;
  Syntax syntax;
  std::size_t rank = 0;
  std::vector<Symbol> symbols{};

  /// Null if there is none of that name.
  const Symbol* find(std::string_view name) const;
  std::vector<const Symbol*> all(Symbol::Role role) const;
};

/// Throws `StencilError`.
Analysis analyse(Syntax syntax, std::string file);

}  // namespace kiln::detail
