#pragma once

#include "compile/source/expanded_text.hpp"

// Syntax that nvcc takes from GCC, and NVRTC lacks. `register`, which has no effect, goes.
// Statement expressions become lambdas:
//
//     ({ int a = f(); a * a; })        ([&] { int a = f(); return a * a; }())
//
// One that may jump out of itself is left for NVRTC to refuse.
namespace kiln::detail {

bool has_gnu_syntax(const ExpandedText& text);
void replace_gnu_syntax(const ExpandedText& text, Edits& edits);

}  // namespace kiln::detail
