#pragma once

#include <map>

#include "stencil/ir/program.hpp"

namespace kiln::detail {

/// The most terms and operators that a text may have once every call is replaced by its body.
inline constexpr std::size_t max_expanded_nodes = 200'000;

/// A stencil's text as a program, with what later checks and messages need to know of the text.
struct Lowered {
  ir::Program program;
  std::map<std::string, Position> temporaries;  ///< Those outside functions.
  std::vector<std::string> intermediates;  ///< The names of those values that are read at offsets.
  std::set<std::string> warnings;
  std::optional<std::size_t> first_written;  ///< The field of the first statement that writes one.
};

/// Parses a text and lowers it to a program, with its functions expanded. Throws `StencilError`, or
/// `ArgumentError` for the options.
Lowered lower_text(std::string_view text, const StencilOptions& options);

}  // namespace kiln::detail
