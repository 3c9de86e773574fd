#pragma once

#include <cstdint>
#include <string>
#include <string_view>

// NVRTC has no -E, -M or -H. Its front end does write a listing of every line that it reads, with
// macros expanded, when given the undocumented flag below.
namespace kiln::detail {

inline constexpr std::string_view listing_flag = "-Xcudafe=--list=";

/// The program's own code as the compiler saw it: without directives, skipped groups, the
/// toolkit's headers or Kiln's additions.
std::string preprocessed_text(std::string_view listing);

}  // namespace kiln::detail
