#include "code/demangle.hpp"

#include <cxxabi.h>

#include <cstdlib>
#include <cstring>
#include <memory>

#include "kiln/detail/interrupt.hpp"
#include "support/large_stack.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr auto npos = std::string_view::npos;

std::optional<std::string> run_demangler(const char* mangled) {
  std::unique_ptr<char, void (*)(void*)> plain{nullptr, std::free};
  const auto work = [&] { plain.reset(abi::__cxa_demangle(mangled, nullptr, nullptr, nullptr)); };
  // It recurses, and gives up past 1,024 letters; each may take half a KiB of stack.
  const std::size_t size = std::strlen(mangled);
  if (size > 128 && size < 4096 && stack_size() < size << 11) {
    const InterruptScope never{[] {}};
    run_on_large_stack(work);
  } else {
    work();
  }
  if (!plain) {
    return std::nullopt;
  }
  std::string text = replace_all(plain.get(), "(anonymous namespace)::", "");
  // CUDA puts static variables in a namespace named after the file.
  if (text.starts_with("_INTERNAL_") && contains(text, "::")) {
    text.erase(0, text.find("::") + 2);
  }
  while (contains(text, "> >")) {
    text = replace_all(text, "> >", ">>");
  }
  return text;
}

/// Where the first of `wanted` stands outside all brackets. Angle brackets count only outside
/// parentheses, which the demangler puts around every comparison.
std::size_t find_outside_brackets(std::string_view text, std::string_view wanted) {
  int round = 0;
  int angle = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (round == 0 && angle == 0 && wanted.find(c) != npos) {
      return at;
    }
    round += static_cast<int>(c == '(' || c == '{') - static_cast<int>(c == ')' || c == '}');
    if (round == 0) {
      angle += static_cast<int>(c == '<') - static_cast<int>(c == '>');
    }
  }
  return npos;
}

std::vector<std::string> split_outside_brackets(std::string_view text, char separator) {
  std::vector<std::string> parts;
  while (!text.empty()) {
    const std::size_t at = find_outside_brackets(text, {&separator, 1});
    parts.emplace_back(trim(text.substr(0, at)));
    text.remove_prefix(at == npos ? text.size() : at + 1);
  }
  return parts;
}

/// Where the parenthesis opens that closes at the end of `text`.
std::size_t last_group(std::string_view text) {
  int depth = 0;
  for (std::size_t at = text.ends_with(')') ? text.size() : 0; at-- > 0;) {
    depth += static_cast<int>(text[at] == ')') - static_cast<int>(text[at] == '(');
    if (depth == 0) {
      return at;
    }
  }
  return npos;
}

}  // namespace

std::optional<std::string> demangle(std::string_view symbol) {
  // Without this test a kernel named `f` would come back as the type `float`.
  return symbol.starts_with("_Z") ? run_demangler(std::string{symbol}.c_str()) : std::nullopt;
}

std::string demangle_type(const char* name) { return run_demangler(name).value_or(name); }

std::string demangle_within(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    if (const std::string_view word = take_word(text); !word.empty()) {
      result += demangle(word).value_or(std::string{word});
    } else {
      result += text.front();
      text.remove_prefix(1);
    }
  }
  return result;
}

std::optional<FunctionText> split_function(std::string_view text) {
  const std::size_t open = last_group(text);
  if (open == npos || open == 0) {
    return std::nullopt;
  }
  // A template's name follows its return type.
  FunctionText function{split_outside_brackets(text.substr(0, open), ' ').back(),
                        split_outside_brackets(text.substr(open + 1, text.size() - open - 2), ',')};
  for (std::string& parameter : function.parameters) {
    parameter = with_leading_const(parameter);
  }
  return function;
}

std::string with_leading_const(std::string_view type) {
  std::string_view base = trim(type.substr(0, find_outside_brackets(type, "*&([")));
  const std::string_view rest = type.substr(base.size());
  std::string qualifiers;
  for (const std::string_view qualifier : {" volatile", " const"}) {
    if (base.ends_with(qualifier)) {
      base.remove_suffix(qualifier.size());
      qualifiers.insert(0, std::string{qualifier.substr(1)} + " ");
    }
  }
  return qualifiers.append(base).append(rest);
}

}  // namespace kiln::detail
