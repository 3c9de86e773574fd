#include "compile/signatures/declaration.hpp"

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

using TokenSpan = std::span<const std::string_view>;
using Form = KernelDeclaration::Form;

constexpr std::string_view attribute_words =
    "__attribute__ __launch_bounds__ __cluster_dims__ __maxnreg__ __block_size__ noexcept throw "
    "requires decltype _Pragma";
constexpr std::string_view qualifier_words =
    "const volatile __restrict__ __restrict __grid_constant__ struct class enum union typename "
    "register";
constexpr std::string_view type_words =
    "void bool char short int long signed unsigned float double __int128";

bool is_name(std::string_view token) { return is_word(token.front()) && !is_digit(token.front()); }

int bracket_step(std::string_view token, std::string_view opening, std::string_view closing) {
  return token.size() != 1 ? 0
                           : static_cast<int>(contains(opening, token)) -
                                 static_cast<int>(contains(closing, token));
}

/// Where the bracket opens that closes at `close`, or 0.
std::size_t opening_of(TokenSpan tokens, std::size_t close) {
  const bool angle = tokens[close] == ">";
  int round = 0;
  int angles = 0;
  for (std::size_t at = close; at > 0; --at) {
    round += bracket_step(tokens[at], ")", "(");
    angles += angle && round == 0 ? bracket_step(tokens[at], ">", "<") : 0;
    if (round == 0 && angles == 0) {
      return at;
    }
  }
  return 0;
}

bool marks_kernel(TokenSpan tokens) {
  constexpr auto expanded = std::to_array<std::string_view>({"__attribute__", "(", "(", "global"});
  return std::ranges::count(tokens, "__global__") > 0 ||
         !std::ranges::search(tokens, expanded).empty();
}

/// Joins tokens into source text, without the attributes that only a declaration may hold.
std::string spell(TokenSpan tokens) {
  std::string text;
  for (std::size_t at = 0; at < tokens.size(); ++at) {
    if (tokens[at] == "__attribute__") {
      int depth = 0;
      do {
        ++at;
        depth += at < tokens.size() ? bracket_step(tokens[at], "(", ")") : -depth;
      } while (depth > 0);
    } else if (tokens[at] != "__grid_constant__") {
      const bool touching = at > 0 && tokens[at - 1].end() == tokens[at].begin();
      text.append(text.empty() || touching ? "" : " ").append(tokens[at]);
    }
  }
  return text;
}

/// Each parameter, without its default.
std::vector<TokenSpan> split_parameters(TokenSpan list) {
  std::vector<TokenSpan> parameters;
  std::size_t start = 0;
  std::size_t end = list.size();
  int round = 0;
  int angles = 0;
  for (std::size_t at = 0; at <= list.size(); ++at) {
    const std::string_view token = at < list.size() ? list[at] : ",";
    round += bracket_step(token, "([{", ")]}");
    angles += round == 0 && end > at ? bracket_step(token, "<", ">") : 0;
    if (round == 0 && angles == 0 && (token == "=" || token == ",")) {
      end = std::min(end, at);
    }
    if (round == 0 && angles == 0 && token == ",") {
      parameters.push_back(list.subspan(start, end - start));
      start = at + 1;
      end = list.size();
    }
  }
  const bool none = list.empty() || (list.size() == 1 && list[0] == "void");
  return none ? std::vector<TokenSpan>{} : parameters;
}

/// The last word that follows a type and is no part of one.
std::string parameter_name(TokenSpan parameter) {
  std::string_view name;
  bool typed = false;
  int nested = 0;
  for (std::size_t at = 0; at < parameter.size(); ++at) {
    const std::string_view token = parameter[at];
    const std::string_view before = at > 0 ? parameter[at - 1] : "";
    if (token == "(" && (before == ")" || before == "__attribute__") && !name.empty()) {
      break;
    }
    nested += bracket_step(token, "<[", ">]");
    if (nested == 0 && is_name(token) && !is_among(token, qualifier_words)) {
      name = typed && before != "::" && !is_among(token, type_words) ? token : "";
      typed = true;
    }
  }
  return std::string{name};
}

struct Group {
  std::size_t open;
  std::size_t close;
};

/// The last parentheses that belong to no attribute.
std::optional<Group> find_parameter_list(TokenSpan tokens) {
  for (std::size_t close = tokens.size(); close-- > 0;) {
    if (tokens[close] != ")") {
      continue;
    }
    const std::size_t open = opening_of(tokens, close);
    if (open > 0 && !is_among(tokens[open - 1], attribute_words)) {
      return Group{open, close};
    }
    close = open;
  }
  return std::nullopt;
}

Form form_of(TokenSpan tokens) {
  const auto keyword = std::ranges::find(tokens, "template");
  if (tokens.end() - keyword < 3) {
    return std::ranges::count(tokens, "auto") > 0 && std::ranges::count(tokens, ">") == 0
               ? Form::generic
               : Form::function;
  }
  return keyword[1] == "<" && keyword[2] != ">" ? Form::generic : Form::instance;
}

/// Reads "a::b::name<arguments>" from the end of `head`.
bool read_name(TokenSpan head, KernelDeclaration& kernel) {
  if (head.back() == ">") {
    const std::size_t open = opening_of(head, head.size() - 1);
    kernel.template_arguments = spell(head.subspan(open));
    head = head.first(open);
  }
  if (head.empty() || !is_name(head.back())) {
    return false;
  }
  kernel.name = head.back();
  for (std::size_t at = head.size() - 1;
       at >= 2 && head[at - 1] == "::" && is_name(head[at - 2]) && head[at - 2] != "void";
       at -= 2) {
    kernel.namespaces.emplace(kernel.namespaces.begin(), head[at - 2]);
  }
  return true;
}

}  // namespace

std::string KernelDeclaration::qualified_name() const {
  std::string text;
  for (const std::string& space : namespaces) {
    text += space.empty() ? "" : space + "::";
  }
  return text + name;
}

std::optional<KernelDeclaration> parse_kernel(TokenSpan tokens, bool has_body) {
  if (!marks_kernel(tokens)) {
    return std::nullopt;
  }
  KernelDeclaration kernel{.form = form_of(tokens)};
  const bool instantiates =
      kernel.form == Form::instance && tokens[0] == "template" && tokens[1] != "<";
  const auto list = find_parameter_list(tokens);
  if (!(has_body || instantiates) || !list || !read_name(tokens.first(list->open), kernel)) {
    return std::nullopt;
  }

  std::vector<std::string> spelled;
  for (const TokenSpan parameter :
       split_parameters(tokens.first(list->close).subspan(list->open + 1))) {
    spelled.push_back(spell(parameter));
    kernel.parameter_names.push_back(parameter_name(parameter));
  }
  kernel.parameters = join(spelled, ", ");
  return kernel;
}

}  // namespace kiln::detail
