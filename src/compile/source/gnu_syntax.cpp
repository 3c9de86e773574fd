#include "compile/source/gnu_syntax.hpp"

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

void replace_with_lambda(const ExpandedText& text, std::size_t brace, Edits& edits) {
  const std::size_t end = text.after(brace);
  std::size_t last = brace + 1;
  for (std::size_t at = last; at < end - 2; at = text.after(at)) {
    if (text.is(at, ";") || (text.is(at, "{") && text.is_name(text.after(at)))) {
      last = text.after(at);
    }
  }
  edits.replace(brace, brace + 1, "[&] {");
  if (!is_among(text[last], "if else for while do switch asm ;")) {
    edits.insert(last, "return");
  }
  edits.replace(end - 1, end, "}()");
}

}  // namespace

bool has_gnu_syntax(const ExpandedText& text) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == "register" || opens_statement_expression(text, at)) {
      return true;
    }
  }
  return false;
}

void replace_gnu_syntax(const ExpandedText& text, Edits& edits) {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == "register") {
      edits.replace(at, at + 1);
    } else if (opens_statement_expression(text, at)) {
      replace_with_lambda(text, at, edits);
    }
  }
}

}  // namespace kiln::detail
