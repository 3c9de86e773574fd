#pragma once

#include "compile/source/expanded_text.hpp"

// GNU's statement expressions, which NVRTC lacks, become lambdas:
//
//     ({ int a = f(); a * a; })        ([&] { int a = f(); return a * a; }())
//
// One that may jump out of itself is left for NVRTC to refuse.
namespace kiln::detail {

bool has_statement_expressions(const ExpandedText& text);
void replace_statement_expressions(const ExpandedText& text, Edits& edits);

}  // namespace kiln::detail
