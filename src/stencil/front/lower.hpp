#pragma once

#include <map>

#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// The most terms and operators that a text may have once every call is replaced by its body.
inline constexpr std::size_t max_expanded_nodes = 200'000;

/// A stencil's text, understood.
struct Lowered {
  ir::Program program;
  std::map<std::string, Position> temporaries;  ///< The text's own.
  std::vector<std::string> intermediates;  ///< The names of those values that are read at offsets.
  std::set<std::string> warnings;
  std::optional<std::size_t> first_written;  ///< The field of the first statement that writes one.
};

/// Throws `StencilError`, or `ArgumentError` for its options.
Lowered lower_text(std::string_view text, const StencilOptions& options);

}  // namespace kiln::detail
