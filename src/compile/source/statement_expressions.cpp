#include "compile/source/statement_expressions.hpp"

#include "support/text.hpp"

namespace kiln::detail {
namespace {

bool opens_statement_expression(const ExpandedText& text, std::size_t brace) {
  const std::size_t end = text.after(brace);
  if (!text.is(brace, "{") || !text.is(brace - 1, "(") || !text.is(end, ")") ||
      !text.is(end - 2, ";")) {
    return false;
  }
  for (std::size_t at = brace; at < end; ++at) {
    if (is_among(text[at], "return break continue goto case")) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool has_statement_expressions(const ExpandedText& text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (opens_statement_expression(text, at)) {
      return true;
    }
  }
  return false;
}

void replace_statement_expressions(const ExpandedText& text, Edits& edits) {
  for (std::size_t brace = 0; brace < text.size(); ++brace) {
    if (!opens_statement_expression(text, brace)) {
      continue;
    }
    const std::size_t end = text.after(brace);
    std::size_t last = brace + 1;
    for (std::size_t at = last; at < end - 2; at = text.after(at)) {
      last = text.is(at, ";") || (text.is(at, "{") && text.is_name(text.after(at))) ? text.after(at)
                                                                                    : last;
    }
    edits.replace(brace, brace + 1, "[&] {");
    if (!is_among(text[last], "if else for while do switch asm ;")) {
      edits.insert(last, "return");
    }
    edits.replace(end - 1, end, "}()");
  }
}

}  // namespace kiln::detail
