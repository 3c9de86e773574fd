#include "compile/source/outline.hpp"

#include <algorithm>
#include <unordered_set>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

using DeclarationKind = Declaration::Kind;

/// Deeper scopes are left unread, which bounds the stack.
constexpr int max_scope_depth = 100;

/// Words whose parentheses hold no parameters.
bool takes_operand(std::string_view word) {
  return is_among(
      word,
      "__attribute__ __attribute __declspec alignas decltype __decltype typeof __typeof "
      "__typeof__ noexcept throw asm __asm __asm__ explicit requires sizeof __align__ "
      "__launch_bounds__ __cluster_dims__ __maxnreg__ __underlying_type");
}

/// Words that cannot be the name that is being declared.
bool is_specifier(std::string_view word) {
  return is_among(word,
                  "void bool char short int long signed unsigned float double auto wchar_t char8_t "
                  "char16_t char32_t __int128 const volatile static extern inline __inline__ "
                  "__inline constexpr consteval constinit virtual friend typedef typename mutable "
                  "thread_local register template final __restrict__ __restrict __extension__ "
                  "__forceinline__ __noinline__");
}

class OutlineReader {
 public:
  explicit OutlineReader(const ExpandedText& text) : text_{text} {}

  Outline read() && {
    read_scope(0, text_.size(), {});
    return std::move(outline_);
  }

 private:
  struct Scope {
    std::string name{};
    std::optional<std::size_t> parent{};
    bool is_template = false;
    int depth = 0;
  };

  void read_scope(std::size_t at, std::size_t end, const Scope& scope) {
    while (at < end && scope.depth < max_scope_depth) {
      if (text_.is(at, ";")) {
        ++at;
      } else if (text_.is(at + 1, ":") && is_among(text_[at], "public protected private")) {
        at += 2;
      } else if (const auto open = namespace_brace(at)) {
        Scope inner{scope.name, {}, false, scope.depth + 1};
        for (; at < *open; at = text_.after(at)) {
          if (text_.is_name(at) && !is_among(text_[at], "inline namespace extern __attribute__")) {
            inner.name.append(text_[at]).append("::");
          }
        }
        at = text_.after(*open);
        read_scope(*open + 1, at - 1, inner);
      } else {
        at = read_declaration(at, end, scope);
      }
    }
  }

  /// The brace of a namespace or an `extern "C"` block that starts at `at`.
  std::optional<std::size_t> namespace_brace(std::size_t at) const {
    if (text_[at] == "extern" && text_[at + 1].starts_with('"') && text_.is(at + 2, "{")) {
      return at + 2;
    }
    if (text_[text_[at] == "inline" ? at + 1 : at] != "namespace") {
      return std::nullopt;
    }
    while (at < text_.size() && !text_.is(at, "{=;")) {
      at = text_.after(at);
    }
    return text_.is(at, "{") ? std::optional{at} : std::nullopt;
  }

  std::size_t read_declaration(std::size_t at, std::size_t end, const Scope& scope) {
    Declaration found{.begin = at, .parent = scope.parent, .scope = scope.name};
    found.is_template = scope.is_template;
    at = read_template_heads(at, found);
    found.specifiers = at;
    if (is_among(text_[at], "using namespace concept")) {
      at = read_alias(at, found);
    } else if (is_among(text_[at], "static_assert asm __asm__")) {
      at = after_semicolon(at);
    } else {
      at = read_declarators(at, found);
    }
    found.end = std::clamp(at, found.begin + 1, end);
    if (at > end) {
      found = {.begin = found.begin, .specifiers = found.begin, .end = end, .parent = scope.parent};
    }
    if (found.is_template) {
      templates_.insert(found.type_names.begin(), found.type_names.end());
      for (const Declarator& declarator : found.declarators) {
        templates_.insert(text_[declarator.name]);
      }
    }

    const std::size_t index = outline_.size();
    outline_.push_back(found);
    if (found.class_body != 0) {
      const std::string name = found.type_names.empty() ? "" : std::string{found.type_names[0]};
      read_scope(found.class_body + 1, text_.after(found.class_body) - 1,
                 {scope.name + name + "::", index, found.is_template, scope.depth + 1});
    }
    outline_[index].after_members = outline_.size();
    return found.end;
  }

  std::size_t read_template_heads(std::size_t at, Declaration& found) const {
    at += text_[at] == "extern" && text_[at + 1] == "template" ? 1U : 0U;
    while (text_[at] == "template") {
      if (!text_.is(at + 1, "<")) {
        found.is_instantiation = true;
        return at + 1;
      }
      (text_.is(at + 2, ">") ? found.is_specialization : found.is_template) = true;
      at = after_constraint(step(at));
    }
    return at;
  }

  /// Skips a requires-clause, if one starts at `at`: names and brackets, joined by `&&` or `||`.
  std::size_t after_constraint(std::size_t at) const {
    for (bool has_more = text_[at] == "requires"; has_more; at += has_more ? 1U : 0U) {
      if (text_[++at] == "requires") {
        at = text_.after(text_.is(at + 1, "(") ? text_.after(at + 1) : at + 1);
      } else {
        at = text_.is(at, "(") ? text_.after(at) : read_name(at).end;
      }
      has_more = text_.is(at, "&|");
    }
    return at;
  }

  std::size_t read_alias(std::size_t at, Declaration& found) const {
    const std::size_t end = after_semicolon(at);
    if (text_[at + 1] != "namespace" && text_[at + 1] != "enum") {
      const bool is_named = text_.has(at, end, "=") && !text_.has(at, end, "operator");
      if (is_named || (!text_.has(at, end, "operator") && !text_.has(at, end, ","))) {
        found.kind = DeclarationKind::type;
        found.type_names.push_back(text_[is_named ? at + 1 : end - 2]);
      }
    }
    return end;
  }

  /// Reads the specifiers and each declarator, and returns where the declaration ends.
  std::size_t read_declarators(std::size_t at, Declaration& found) const {
    std::optional<Declarator> current;
    std::size_t first = at;  // Of the declarator, once it is past the specifiers.
    bool has_type = false;
    const auto finish = [&](std::size_t initializer) {
      if (current && has_type) {
        found.declarators.push_back({first, current->qualified, current->name, initializer, at});
      }
      current.reset();
    };
    while (at < text_.size() && !text_.is(at, ";})]")) {
      if (const std::size_t next = read_attribute(at, found); next != at) {
        has_type = has_type || contains(text_[at], "type");
        at = next;
      } else if (is_among(text_[at], "class struct union enum")) {
        first = at = read_class(at, found);
        has_type = true;
      } else if (is_specifier(text_[at]) || text_[at].starts_with('"')) {
        has_type = has_type || is_among(text_[at],
                                        "void bool char short int long signed unsigned "
                                        "float double auto wchar_t __int128");
        ++at;
      } else if (text_.is_name(at) || text_[at] == "::" || text_.is(at, "~")) {
        has_type = has_type || current;
        current = read_name(at);
        at = current->end;
        found.is_specialization = found.is_specialization || (has_type && text_.is(at - 1, ">") &&
                                                              text_[current->name] != "operator");
        if (text_.is(at, "(") && holds_parameters(at, *current, found)) {
          return read_function(*current, has_type, found);
        }
      } else if (text_.is(at, "(") && (!(current && has_type) || is_nested_declarator(at))) {
        has_type = true;
        current = name_within(at);
        at = text_.after(at);
        if (text_.is(current->name + 1, "(") || current->name + 2 == at) {
          if (text_.is(current->name + 1, "(") ||
              (text_.is(at, "(") && text_.is(current->qualified - 1, "("))) {
            current->end = at;
            current->qualified -= text_.is(current->qualified - 1, "(") ? 1U : 0U;
            return read_function(*current, true, found);
          }
        }
        at = text_.is(at, "(") ? text_.after(at) : at;
      } else if (text_.is(at, "=({:,")) {
        const std::size_t initializer = at;
        while (at < text_.size() && !text_.is(at, ",;})]")) {
          at = step(at);
        }
        finish(initializer);
        first = at;
        at += text_.is(at, ",") ? 1U : 0U;
      } else {
        has_type = has_type || current;
        at = text_.after(at);
      }
    }
    finish(at);
    classify(found);
    return at + (text_.is(at, ";") ? 1 : 0);
  }

  void classify(Declaration& found) const {
    if (found.has_specifier(text_, "typedef")) {
      for (const Declarator& declarator : found.declarators) {
        found.type_names.push_back(text_[declarator.name]);
      }
      found.declarators.clear();
    }
    if (!found.declarators.empty()) {
      found.kind = DeclarationKind::variable;
    } else if (!found.type_names.empty()) {
      found.kind = DeclarationKind::type;
    }
  }

  /// Returns `at` unless an attribute, or a word with an operand, starts there.
  std::size_t read_attribute(std::size_t at, Declaration& found) const {
    const auto note = [&](std::size_t index, std::string_view word) {
      found.is_kernel = found.is_kernel || word == "global";
      found.is_device = found.is_device || is_among(word, "global device shared constant managed");
      if (word == "host") {
        found.host_attributes.push_back(index);
      }
    };
    const std::string_view word = text_[at];
    if (is_among(word, "__global__ __device__ __shared__ __constant__ __managed__ __host__")) {
      note(at, word.substr(2, word.size() - 4));
      return at + 1;
    }
    if (text_.is(at, "[") && text_.is(at + 1, "[")) {
      return text_.after(at);
    }
    if (!takes_operand(word)) {
      return at;
    }
    const std::size_t end = text_.is(at + 1, "(") ? text_.after(at + 1) : at + 1;
    for (std::size_t inner = at + 3; word == "__attribute__" && inner < end;
         inner = text_.after(inner)) {
      note(inner, text_[inner]);
    }
    return end;
  }

  /// Reads from `struct` or the like to the end of the type's name, or of its body.
  std::size_t read_class(std::size_t at, Declaration& found) const {
    const bool is_enum = text_[at] == "enum";
    at += is_enum && is_among(text_[at + 1], "class struct") ? 2U : 1U;
    Declaration ignored;
    while (read_attribute(at, ignored) != at) {
      at = read_attribute(at, ignored);
    }
    std::optional<Declarator> name;
    if (text_.is_name(at) || text_[at] == "::") {
      name = read_name(at);
      at = name->end + (text_[name->end] == "final" ? 1 : 0);
    }
    if (text_.is(at, ":")) {
      while (at < text_.size() && !text_.is(at, "{;})]")) {
        at = step(at);
      }
    }
    if (name && text_.is(at, "{;")) {
      found.type_names.push_back(text_[name->name]);
      found.is_specialization = found.is_specialization || text_.is(name->name + 1, "<");
    }
    if (!text_.is(at, "{")) {
      return at;
    }
    found.class_body = is_enum ? 0 : at;
    for (std::size_t item = at + 1; is_enum && item < text_.after(at); item = text_.after(item)) {
      if (text_.is(item - 1, "{,") && text_.is_name(item)) {
        found.type_names.push_back(text_[item]);
      }
    }
    return text_.after(at);
  }

  /// Reads `a::b<c>::name`, a destructor's name or an operator's.
  Declarator read_name(std::size_t at) const {
    Declarator name{at, at, at};
    do {
      at += text_[at] == "::" ? 1U : 0U;
      at += text_.is(at, "~") || text_[at] == "template" ? 1U : 0U;
      name.name = at;
      if (text_[at] == "operator") {
        at = text_.is(at + 1, "(") ? at + 3 : at + 1;
        while (at < text_.size() && !text_.is(at, "(;{}")) {
          at = text_[at] == "decltype" ? text_.after(at + 1) : step(at);
        }
        break;
      }
      at = step(at);
    } while (text_[at] == "::" && !text_.is(at + 1, "*"));
    name.end = at;
    return name;
  }

  /// As in `int (*call)(int)` and `T (max)(T, T)`.
  bool is_nested_declarator(std::size_t open) const {
    return text_.is(text_.after(open), "([") && !text_.has(open, text_.after(open), ",");
  }

  Declarator name_within(std::size_t open) const {
    std::size_t name = open + 1;
    for (std::size_t at = open + 1; at + 1 < text_.after(open) && !text_.is(at, "([");) {
      name = text_.is_name(at) && !is_specifier(text_[at]) ? at : name;
      at = takes_operand(text_[at]) ? text_.after(at + 1) : step(at);
    }
    std::size_t qualified = name;
    while (text_[qualified - 1] == "::" && text_.is_name(qualified - 2)) {
      qualified -= 2;
    }
    return {open, qualified, name};
  }

  /// Whether the parentheses after `name` make it a function, and are not an initializer.
  bool holds_parameters(std::size_t open, const Declarator& name, const Declaration& found) const {
    if (text_[name.name] == "operator") {
      return true;
    }
    if (is_nested_declarator(open) || found.has_specifier(text_, "typedef")) {
      return false;
    }
    if (found.parent || !text_.is(text_.after(open), ";,")) {
      return true;
    }
    const std::size_t first = open + 1;
    const bool is_value = is_among(text_[first], "true false nullptr new sizeof") ||
                          text_.is(first + 1, ".+-/") ||
                          !(text_.is_name(first) || text_[first] == "::" || text_.is(first, ").["));
    return !is_value || text_.is(first + 2, ".");
  }

  std::size_t read_function(Declarator name, bool has_type, Declaration& found) const {
    std::size_t at = name.end;
    while (at < text_.size() && !text_.is(at, ";={:})]") && text_[at] != "try") {
      const bool is_requirement =
          text_[at] == "requires" && (text_[at - 1] == "requires" || text_.is(at - 1, "&|")) &&
          text_.is(text_.is(at + 1, "(") ? text_.after(at + 1) : at + 1, "{");
      const std::size_t next = read_attribute(at, found);
      at = is_requirement ? text_.after(next) : std::max(next, step(at));
    }
    name.initializer = at;
    const bool has_body = text_.is(at, "{:") || text_[at] == "try";
    name.end = has_body ? after_body(at) : after_semicolon(at) - 1;

    // Only a deduction guide has neither a type, a class nor a body.
    const bool is_guide =
        !has_type && !has_body && text_.has(name.name, at, "-") && text_[name.name] != "operator";
    found.kind = is_guide ? DeclarationKind::type : DeclarationKind::function;
    found.class_body = 0;
    if (is_guide) {
      found.type_names.push_back(text_[name.name]);
    } else {
      found.declarators.assign(1, name);
    }
    return has_body ? name.end : name.end + 1;
  }

  /// A constructor's initializers may be in braces too, but those follow a name.
  std::size_t after_body(std::size_t at) const {
    at += text_[at] == "try" ? 1U : 0U;
    if (text_.is(at, ":")) {
      while (at < text_.size() && !text_.is(at, ";}") &&
             !(text_.is(at, "{") && text_.is(at - 1, ")}."))) {
        at = step(at);
      }
    }
    at = text_.after(at);
    while (text_[at] == "catch") {
      at = text_.after(text_.after(at + 1));
    }
    return at;
  }

  std::size_t after_semicolon(std::size_t at) const {
    while (at < text_.size() && !text_.is(at, ";}")) {
      at = text_.after(at);
    }
    return at + 1;
  }

  /// Skips one token, with the brackets that it opens or the template arguments that follow it.
  std::size_t step(std::size_t at) const {
    if (!opens_arguments(at + 1)) {
      return text_.after(at);
    }
    // A name before `<` is mostly a template's. If the brackets then never close, one was not.
    const auto end = after_arguments(at + 1, false);
    return end ? *end : after_arguments(at + 1, true).value_or(at + 1);
  }

  bool opens_arguments(std::size_t at) const {
    return text_.is(at, "<") && text_.is_name(at - 1) && text_[at - 1] != "operator" &&
           !(text_.touches_next(at) && text_.is(at + 1, "<="));
  }

  std::optional<std::size_t> after_arguments(std::size_t at, bool known_only) const {
    for (int depth = 0; at < text_.size() && !text_.is(at, ";})]"); at = text_.after(at)) {
      const std::string_view before = text_[at - 1];
      if (text_[at] == "operator" || (text_.is(at, "{") && is_among(before, ") const noexcept"))) {
        break;
      }
      if (opens_arguments(at) &&
          (depth == 0 || !known_only || templates_.contains(before) || before == "template" ||
           text_[at - 2] == "template" || before.ends_with("_cast"))) {
        ++depth;
      } else if (text_.is(at, ">") && !(before == "-" && text_.touches_next(at - 1)) &&
                 !(text_.touches_next(at) && text_.is(at + 1, "=") && before != ">") &&
                 --depth == 0) {
        return at + 1;
      }
    }
    return std::nullopt;
  }

  const ExpandedText& text_;
  Outline outline_;
  std::unordered_set<std::string_view> templates_;
};

}  // namespace

bool Declaration::has_body(const ExpandedText& text) const {
  return kind == Kind::function && text.is(end - 1, "}");
}

bool Declaration::has_specifier(const ExpandedText& text, std::string_view word) const {
  const std::size_t last = declarators.empty() ? text.size() : declarators.front().qualified;
  for (std::size_t at = specifiers;
       at < last && !text.is(at, ";{=") && !(text.is(at, "(") && !takes_operand(text[at - 1]));
       at = text.after(at)) {
    if (text[at] == word) {
      return true;
    }
  }
  return false;
}

Outline read_outline(const ExpandedText& text) { return OutlineReader{text}.read(); }

}  // namespace kiln::detail
