#pragma once

#include "compile/source/listing.hpp"

// NVRTC's preprocessor writes some raw string literals of several lines on one line, as if they
// were ordinary ones: a line break becomes a backslash and an n, and an escaped one is dropped.
// Compiled again, they would have other values.
namespace kiln::detail {

/// Replaces each such literal in `expanded` by an ordinary one with the value that the listing
/// shows. Throws `ArgumentError` if literals of different values have become alike.
std::string with_raw_strings_restored(std::string expanded, const ListedFile& top);

}  // namespace kiln::detail
