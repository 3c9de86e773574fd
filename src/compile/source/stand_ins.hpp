#pragma once

#include <string>
#include <string_view>

#include "compile/source/vocabulary.hpp"
#include "kiln/program.hpp"

// What nvcc gets from the host's compiler and library, and NVRTC lacks. The text is in
// kernels/std/.
namespace kiln::detail {

/// The start of the names by which the stand-ins include each other.
inline constexpr std::string_view stand_in_prefix = "__kiln/";

/// Every stand-in, by each name that it answers to.
const Headers& stand_ins();

/// What nvcc would have declared before a program of this vocabulary, as far as that needs it.
/// `with_maths` adds the overloads for integer and mixed arguments, which no word gives away.
std::string make_prelude(const Vocabulary& vocabulary, bool with_maths);

/// Whether the toolkit's headers must not see this macro, so that the prelude defines "__KILN" +
/// it.
bool is_renamed_macro(std::string_view word);

}  // namespace kiln::detail
