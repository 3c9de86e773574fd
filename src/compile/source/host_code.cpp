#include "compile/source/host_code.hpp"

#include <algorithm>
#include <optional>

#include "compile/source/host_errors.hpp"
#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Token = Tokens::const_iterator;

bool is_one_of(std::string_view token, std::string_view characters) {
  return token.size() == 1 && contains(characters, token);
}

/// The bracket that closes `open`, or `last`. Each branch of an `#if` may open the same one.
Token closing(Token open, Token last) {
  std::vector<int> depth_at_if;
  int depth = 0;
  for (Token token = open; token != last; ++token) {
    const std::string_view keyword = is_directive(*token) ? Lexer::within(*token).next() : "";
    if (keyword.starts_with("if")) {
      depth_at_if.push_back(depth);
    } else if (keyword.starts_with("el") && !depth_at_if.empty()) {
      depth = depth_at_if.back();
    } else if (keyword == "endif" && !depth_at_if.empty()) {
      depth_at_if.pop_back();
    }
    depth +=
        static_cast<int>(is_one_of(*token, "([{")) - static_cast<int>(is_one_of(*token, ")]}"));
    if (depth == 0) {
      return token;
    }
  }
  return last;
}

/// The tokens of one declaration.
struct Declaration {
  Token start;
  Token name;
  Token body;  ///< Its `{`, or a constructor's `:`; else `last`.
  Token last;

  bool has(std::string_view word) const { return std::find(start, body, word) != body; }
};

/// After a function's parameters, only these can come before its body. Anything else shows that the
/// name was a macro's, and that what follows is another declaration.
bool may_follow_parameters(std::string_view token) {
  return token == "const" || token == "volatile" || token == "noexcept" || token == "override" ||
         token == "final" || token == "throw" || token == "requires" || token == "__attribute__" ||
         !is_word(token.front());
}

std::optional<Declaration> find_declaration(const Tokens& tokens, const char* position,
                                            bool is_function) {
  const auto name = std::ranges::partition_point(
      tokens, [&](std::string_view token) { return std::to_address(token.end()) <= position; });
  if (name == tokens.end() || is_directive(*name) || std::to_address(name->begin()) > position) {
    return std::nullopt;
  }
  Declaration found{name, name, tokens.end(), name};
  while (found.start != tokens.begin() && !is_one_of(found.start[-1], ";{}:") &&
         !is_directive(found.start[-1])) {
    --found.start;
  }
  for (Token token = name; token != tokens.end() && *token != "}"; ++token) {
    const bool opens_body =
        is_function && *token == "{" && (found.body == tokens.end() || is_one_of(token[-1], ")}."));
    if (is_function && found.body == tokens.end() && is_one_of(*token, "{:")) {
      found.body = token;
    }
    if (is_one_of(*token, "([{")) {
      token = closing(token, tokens.end());
      if (token == tokens.end() || (is_function && *token == ")" && token + 1 != tokens.end() &&
                                    !may_follow_parameters(token[1]))) {
        return std::nullopt;
      }
    }
    if (opens_body || *token == ";") {
      found.last = token;
      found.body = std::min(found.body, token);
      const bool is_device_code = found.has("__global__") || found.has("__device__");
      return is_device_code ? std::nullopt : std::optional{found};
    }
  }
  return std::nullopt;
}

enum class Scope : std::uint8_t { space, type, other };

Scope scope_after(std::string_view text) {
  std::vector<Scope> open{Scope::space};
  Scope next = Scope::other;
  for (const std::string_view token : tokens_of(text)) {
    if (is_one_of(token, "{(")) {
      open.push_back(token == "{" && open.back() != Scope::other ? next : Scope::other);
    } else if (is_one_of(token, ")}") && open.size() > 1) {
      open.pop_back();
    }
    if (token == "namespace" || token == "\"C\"") {
      next = Scope::space;
    } else if (token == "struct" || token == "class" || token == "union") {
      next = Scope::type;
    } else if (is_one_of(token, ";{}()=")) {
      next = Scope::other;
    }
  }
  return open.back();
}

/// Only the first error counts, since the rest may follow from it.
bool has_mistake(const std::vector<HostCode::Error>& errors, std::size_t start, std::size_t end) {
  const auto first = std::ranges::find_if(errors, [&](const HostCode::Error& error) {
    return start <= error.offset && error.offset < end && !refuses_host_code(*error.diagnostic);
  });
  return first != errors.end() && !first->is_excused;
}

/// Keeps line ends and directives, which later code may depend on.
void blank(std::string& text, std::size_t start, std::size_t end) {
  for (const std::string_view token :
       tokens_of(std::string_view{text}.substr(start, end - start))) {
    const auto first = text.begin() + (std::to_address(token.begin()) - text.data());
    if (!is_directive(token)) {
      std::replace_if(first, first + std::ssize(token), [](char c) { return c != '\n'; }, ' ');
    }
  }
}

}  // namespace

void HostCode::set_aside(const std::vector<Error>& errors) {
  for (const Error& error : errors) {
    if (refuses_host_function(*error.diagnostic)) {
      add_function(error.offset, errors);
    } else if (refuses_host_variable(*error.diagnostic)) {
      add_variable(error.offset, errors);
    }
  }
  for (const Error& error : errors) {
    if (error.is_excused) {
      add_unparsed(error.offset);
    }
    if (!refuses_host_code(*error.diagnostic)) {
      remove_error_at(error.offset);
    }
  }
}

void HostCode::add_function(std::size_t offset, const std::vector<Error>& errors) {
  const Tokens tokens = tokens_of(text_);
  const auto found = find_declaration(tokens, &text_[offset], true);
  if (!found) {
    return;
  }
  Extent extent{offset_of(*found->start), offset_of(*found->body), offset_of(*found->last) + 1};
  if (has_mistake(errors, extent.start, extent.end)) {
    return;
  }
  const bool is_defined = *found->last == "}";
  const bool is_constant = found->has("constexpr") || found->has("consteval");
  const Token plain_name =
      found->name != found->start && found->name[-1] == "~" ? found->name - 1 : found->name;
  const bool is_qualified = (plain_name != found->start && plain_name[-1] == "::") ||
                            std::find(found->name, std::find(found->name, found->body, "("), "::") <
                                std::find(found->name, found->body, "(");
  if (!is_constant) {
    functions_.emplace_back(*(std::find(found->name, found->body, "(") - 1));
  }
  if (const auto marker = std::find(found->start, found->body, "__host__"); marker != found->body) {
    blank(text_, offset_of(*marker), offset_of(*marker) + marker->size());
  }

  if (is_defined && !is_constant && is_qualified) {  // It has been declared, and cannot be again.
    blank(text_, extent.start, extent.end);
    return;
  }
  if (!is_defined) {
    extent.body = extent.end;
  } else if (!is_constant) {
    remove_body(extent);
  }
  extents_.push_back(extent);
}

void HostCode::add_variable(std::size_t offset, const std::vector<Error>& errors) {
  const Tokens tokens = tokens_of(text_);
  if (const auto found = find_declaration(tokens, &text_[offset], false)) {
    const std::size_t start = offset_of(*found->start);
    const std::size_t end = offset_of(*found->last) + 1;
    if (!has_mistake(errors, start, end)) {
      extents_.push_back({start, end, end});
    }
  }
}

// A declaration that starts with a type of the host's library is never seen to be host code.
void HostCode::add_unparsed(std::size_t offset) {
  const Scope scope = scope_after(std::string_view{text_}.substr(0, offset));
  const Tokens tokens = tokens_of(text_);
  const auto found =
      scope != Scope::other ? find_declaration(tokens, &text_[offset], true) : std::nullopt;
  // Without a data member, a class would not be the host's.
  if (found &&
      (scope == Scope::space || (found->has("(") && !found->has("=") && !found->has("virtual")))) {
    const std::size_t end = offset_of(*found->last) + 1;
    extents_.insert(extents_.begin(), {offset_of(*found->start), end, end});
  }
}

std::size_t HostCode::offset_of(std::string_view token) const {
  return static_cast<std::size_t>(std::to_address(token.begin()) - text_.data());
}

void HostCode::remove_body(Extent& extent) {
  blank(text_, extent.body, extent.end);
  text_[extent.body] = ';';
  extent.end = extent.body = extent.body + 1;
}

void HostCode::remove_error_at(std::size_t offset) {
  const auto extent = std::ranges::find_if(
      extents_, [&](const Extent& each) { return each.start <= offset && offset < each.end; });
  if (extent == extents_.end()) {
    return;
  }
  if (offset >= extent->body) {
    remove_body(*extent);
  } else {
    blank(text_, extent->start, extent->end);
    extents_.erase(extent);
  }
}

}  // namespace kiln::detail
