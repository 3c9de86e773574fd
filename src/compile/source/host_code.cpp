#include "compile/source/host_code.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <tuple>

#include "compile/source/gnu_syntax.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr const char* on_device = "__attribute__((device))";

bool is_host_function(Role role) {
  return role == Role::constant_function || role == Role::deducing_function ||
         role == Role::host_function;
}

bool is_array(const ExpandedText& text, const Declarator& name) {
  return text.is(name.name + 1, "[");
}

/// Whether it declares an array of the program's with no device attribute. NVRTC would put such a
/// constant in device memory, used or not.
bool is_host_array(const ClassifiedProgram& program, const Declaration& declaration) {
  return declaration.kind == Declaration::Kind::variable && !declaration.is_device &&
         !declaration.parent && !declaration.is_template &&
         program.origin_of(declaration) == Origin::program &&
         is_array(program.text, declaration.declarators.front());
}

void remove_specifiers(const ExpandedText& text, const Declaration& declaration,
                       std::string_view words, Edits& edits) {
  for (std::size_t at = declaration.specifiers; at < declaration.declarators.front().qualified;
       at = text.after(at)) {
    if (is_among(text[at], words)) {
      edits.replace(at, at + 1);
    }
  }
}

void turn_host_attributes(const Declaration& declaration, Edits& edits) {
  for (const std::size_t attribute : declaration.host_attributes) {
    edits.replace(attribute, attribute + 1, "device");
  }
}

/// The place after `extern "C"` and standard attributes, where another specifier can go.
std::size_t specifier_place(const ExpandedText& text, const Declaration& declaration) {
  std::size_t at = declaration.specifiers;
  at += text[at + 1].starts_with('"') ? 2U : 0U;
  while (text[at] == "alignas" || text.is(at, "[")) {
    at = text.after(text.is(at, "[") ? at : at + 1);
  }
  return at;
}

/// The type `float [1][3]`, for `static float cells[][3]`.
std::string with_one_element(const ExpandedText& text, const Declaration& array) {
  const Declarator& name = array.declarators.front();
  std::string type;
  for (std::size_t at = specifier_place(text, array); at < name.initializer; ++at) {
    if (is_among(text[at], "__attribute__ alignas")) {
      at = text.after(at + 1) - 1;
    } else if (at == name.name) {
      type += "[1";
      ++at;
    } else if (!is_among(text[at], "static extern inline thread_local")) {
      type.append(text[at]).append(text.touches_next(at) ? "" : " ");
    }
  }
  return type;
}

/// A class or a constant that nothing reaches may name what only the host has.
bool may_need_the_host(const ClassifiedProgram& program, std::size_t index) {
  const Declaration& declaration = program.outline[index];
  return !declaration.parent && program.text.has(declaration.begin, declaration.end, "std");
}

bool is_unevaluated(const ExpandedText& text, std::size_t begin, std::size_t token) {
  for (std::size_t at = begin; at < token; ++at) {
    if (is_among(text[at], "sizeof alignof decltype __alignof__") && token < text.after(at + 1)) {
      return true;
    }
  }
  return false;
}

/// A name that the stand-ins make ambiguous, and what is meant by it.
struct Ambiguity {
  std::string_view name;
  std::string_view meaning;
};

std::optional<Ambiguity> ambiguity_in(const Diagnostic& error) {
  if (error.message == "\"complex\" is ambiguous") {  // An older libcu++ shows through `std`.
    return Ambiguity{"complex", "::std::complex"};
  }
  const bool is_power =  // See kernels/std/power.cuh.
      error.message.starts_with("more than one instance of overloaded function") &&
      (contains(error.message, "\"pow\"") || contains(error.message, "::pow\""));
  return is_power ? std::optional{Ambiguity{"pow", "::__kiln_pow"}} : std::nullopt;
}

/// Goes back from `pow` to the start of `::std::pow`.
std::size_t start_of_name(const ExpandedText& text, std::size_t at) {
  while (text[at - 1] == "::") {
    at -= text.is_name(at - 2) && !is_among(text[at - 2], "return else") ? 2U : 1U;
  }
  return at;
}

bool may_be_a_macro(std::string_view word) {
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  return word.size() > 2 && is_word(word.front()) &&
         (word.starts_with('_') || std::ranges::none_of(word, is_lower));
}

}  // namespace

HostCode::HostCode(std::string expanded, std::vector<std::string> name_expressions,
                   bool defaults_to_device)
    : expanded_{std::move(expanded)},
      name_expressions_{std::move(name_expressions)},
      program_{expanded_, defaults_to_device},
      reach_{reach_from_device(program_, name_expressions_)} {
  for (const std::size_t at : reach_.mentions) {
    if (program_.text[at] == "decltype") {
      in_decltype_.insert(program_.text[program_.text.after(at + 1) - 2]);
    }
  }
}

bool HostCode::is_present() const {
  for (std::size_t index = 0; index < program_.outline.size(); ++index) {
    const Role role = program_.roles[index];
    if ((role != Role::device && role != Role::neutral) || uninitialized_.contains(index) ||
        (!reach_.is_reached[index] &&
         program_.origin_of(program_.outline[index]) != Origin::device_library &&
         (is_host_array(program_, program_.outline[index]) ||
          may_need_the_host(program_, index)))) {
      return true;
    }
  }
  return has_gnu_syntax(program_.text);
}

std::string HostCode::device_text() const {
  Edits edits{program_.text};
  for (std::size_t index = 0; index < program_.outline.size(); ++index) {
    const Declaration& declaration = program_.outline[index];
    if (declaration.parent && !reach_.is_reached[*declaration.parent]) {
      continue;
    }
    if (!reach_.is_reached[index] ||
        (uninitialized_.contains(index) && declaration.declarators.front().is_qualified())) {
      edits.replace(declaration.begin, declaration.end);
    } else if (is_host_function(program_.roles[index])) {
      edit_function(index, edits);
    } else if (is_variable(index)) {
      edit_variable(index, edits);
    } else if (!declaration.is_device) {
      turn_host_attributes(declaration, edits);
    }
  }
  for (const auto& [name, meaning] : respelled_) {
    edits.replace(start_of_name(program_.text, name), name + 1, std::string{meaning});
  }
  replace_gnu_syntax(program_.text, edits);
  return edits.apply();
}

std::string HostCode::whole_text() const {
  Edits edits{program_.text};
  for (const Declaration& declaration : program_.outline) {
    turn_host_attributes(declaration, edits);
  }
  replace_gnu_syntax(program_.text, edits);
  return edits.apply();
}

void HostCode::edit_function(std::size_t index, Edits& edits) const {
  const ExpandedText& text = program_.text;
  const Declaration& function = program_.outline[index];
  const Declarator& name = function.declarators.front();
  const bool has_body = function.has_body(text);
  turn_host_attributes(function, edits);
  // A kernel may be declared again without its attribute.
  if (!text.is(name.initializer, "=") || text[name.initializer + 1] == "0") {
    if (has_body || !program_.kernel_names.contains(text[name.name])) {
      edits.insert(name.qualified, on_device);
    }
  }

  if (has_body && program_.roles[index] == Role::deducing_function) {
    if (!function.has_specifier(text, "inline") && !function.has_specifier(text, "__inline__")) {
      edits.insert(specifier_place(text, function), "inline");
    }
    edits.replace(name.initializer, name.initializer + 1,
                  fmt::format("{{ {0} void {1}{2}(); {1}{2}();", on_device, host_call_prefix,
                              text[name.name]));
  }
  // A device variable may have a type whose constructor and destructor are empty.
  const bool is_empty_special =
      text[name.name] == program_.owner_of(function) && name.initializer + 2 == name.end;
  if (has_body && program_.roles[index] == Role::host_function && !is_empty_special) {
    edits.replace(name.initializer, name.end, ";");
  }
}

void HostCode::edit_variable(std::size_t index, Edits& edits) const {
  const ExpandedText& text = program_.text;
  const Declaration& variable = program_.outline[index];
  const bool keeps_initializer =
      needs_initializer(program_, variable) && !uninitialized_.contains(index);
  std::string specifiers = fmt::format("__attribute__((deprecated(\"{}\"))) {}", host_variable_mark,
                                       variable.parent ? "" : on_device);
  if (!keeps_initializer) {
    specifiers += variable.parent || variable.has_specifier(text, "extern") ? "" : " extern";
    remove_specifiers(text, variable,
                      variable.parent ? "inline thread_local" : "static inline thread_local",
                      edits);
  }
  edits.insert(specifier_place(text, variable), std::move(specifiers));

  if (!keeps_initializer) {
    for (const Declarator& name : variable.declarators) {
      if (variable.parent && !program_.is_const(variable)) {  // NVRTC takes no other static member.
        edits.insert(name.name, "const");
      }
      // A reference has the variable's size, and takes no memory. Only decltype can tell them
      // apart.
      if ((is_array(text, name) || !variable.parent) && !text.is(name.qualified - 1, "&") &&
          !in_decltype_.contains(text[name.name]) && !variable.is_template &&
          !variable.is_specialization) {
        edits.insert(name.name, "(&");
        edits.insert(name.name + 1, ")");
      }
      if (name.initializer < name.end) {
        edits.replace(name.initializer, name.end);
      }
    }
  }
  if (const auto size = uninitialized_.find(index);
      size != uninitialized_.end() && size->second > 0) {
    edits.insert(variable.declarators.front().name + 2,
                 fmt::format("{} / sizeof({})", size->second, with_one_element(text, variable)));
  }
}

bool HostCode::is_variable(std::size_t index) const {
  return program_.roles[index] == Role::host_variable || uninitialized_.contains(index);
}

bool HostCode::can_lose_initializer(std::size_t index) const {
  const Declaration& declaration = program_.outline[index];
  return reach_.is_reached[index] && !uninitialized_.contains(index) &&
         declaration.kind == Declaration::Kind::variable && !declaration.is_device &&
         !declaration.is_template && !declaration.is_specialization &&
         declaration.class_body == 0 &&
         (!declaration.parent || declaration.has_specifier(program_.text, "static")) &&
         !declaration.has_specifier(program_.text, "constexpr");
}

bool HostCode::drop_initializers(const std::vector<Diagnostic>& errors) {
  std::set<std::pair<std::string_view, int>> places;
  for (const Diagnostic& error : errors) {
    places.emplace(error.file, error.line);
  }
  const std::size_t before = uninitialized_.size();
  for (std::size_t index = 0; index < program_.outline.size(); ++index) {
    const Declaration& declaration = program_.outline[index];
    const std::string_view file = program_.text.file_of(declaration.begin);
    const auto error = places.lower_bound({file, program_.text.line_of(declaration.begin)});
    if (error != places.end() && can_lose_initializer(index) &&
        *error <= std::pair{file, program_.text.line_of(declaration.end - 1)}) {
      uninitialized_.emplace(index, 0);
    }
  }
  return uninitialized_.size() > before;
}

bool HostCode::drop_arrays(const std::map<std::string, std::size_t>& sizes) {
  const std::size_t before = uninitialized_.size();
  for (std::size_t index = 0; index < program_.outline.size() && !sizes.empty(); ++index) {
    const Declaration& array = program_.outline[index];
    if (!is_host_array(program_, array) || !can_lose_initializer(index) ||
        array.declarators.size() != 1) {
      continue;
    }
    if (const auto size = sizes.find(array.scope + std::string{program_.name_of(array)});
        size != sizes.end()) {
      uninitialized_.emplace(index, needs_initializer(program_, array) ? size->second : 0);
    }
  }
  return uninitialized_.size() > before;
}

bool HostCode::resolve_ambiguities(const std::vector<Diagnostic>& errors) {
  const ExpandedText& text = program_.text;
  std::map<std::tuple<std::string_view, int, std::string_view>, std::string_view> meanings;
  for (const Diagnostic& error : errors) {
    if (const auto found = ambiguity_in(error)) {
      meanings[{error.file, error.line, found->name}] = found->meaning;
    }
  }
  const std::size_t before = respelled_.size();
  for (std::size_t at = 0; at < text.size() && !meanings.empty(); ++at) {
    const auto meaning = meanings.find({text.file_of(at), text.line_of(at), text[at]});
    if (meaning != meanings.end() && text.is(at + 1, "(<") && !text.is_member_access(at) &&
        is_among(text[start_of_name(text, at)], "pow complex std ::")) {
      respelled_.emplace(at, meaning->second);
    }
  }
  return respelled_.size() > before;
}

std::vector<std::string> HostCode::functions() const {
  std::vector<std::string> names;
  for (std::size_t index = 0; index < program_.outline.size(); ++index) {
    if (reach_.is_reached[index] && (program_.roles[index] == Role::host_function ||
                                     program_.roles[index] == Role::deducing_function)) {
      names.emplace_back(program_.name_of(program_.outline[index]));
    }
  }
  return names;
}

bool HostCode::evaluates(const Diagnostic& place, std::string_view name) const {
  const ExpandedText& text = program_.text;
  for (std::size_t index = 0; index < program_.outline.size(); ++index) {
    const Declaration& declaration = program_.outline[index];
    for (std::size_t at = declaration.begin;
         program_.roles[index] == Role::device && at < declaration.end; ++at) {
      if (text.line_of(at) == place.line && text[at] == name && text.file_of(at) == place.file &&
          !is_unevaluated(text, declaration.begin, at)) {
        return true;
      }
    }
  }
  return false;
}

// `Type name(value);` cannot be told from a function, so such declarations count as variables too.
std::set<std::string> HostCode::variables() const {
  std::set<std::string> names;
  for (std::size_t index = 0; index < program_.outline.size(); ++index) {
    const Declaration& declaration = program_.outline[index];
    const bool is_unclear = program_.roles[index] == Role::host_function && !declaration.parent &&
                            !declaration.has_body(program_.text);
    for (const Declarator& name : declaration.declarators) {
      if (reach_.is_reached[index] && (is_variable(index) || is_unclear)) {
        names.insert(declaration.scope + std::string{program_.text[name.name]});
      }
    }
  }
  return names;
}

bool seems_to_have_host_code(std::string_view text) {
  const ExpandedText tokens{text};
  return std::ranges::any_of(read_outline(tokens), [&](const Declaration& declaration) {
    // NVRTC would take these two kinds of constant for the device's.
    const bool is_variable = declaration.kind == Declaration::Kind::variable &&
                             !declaration.parent &&
                             (is_array(tokens, declaration.declarators.front()) ||
                              declaration.has_specifier(tokens, "extern"));
    if (declaration.is_device || !(declaration.has_body(tokens) || is_variable)) {
      return false;
    }
    for (std::size_t at = declaration.specifiers;
         at < declaration.declarators.front().name + (is_variable ? 0 : 1); ++at) {
      if (may_be_a_macro(tokens[at]) && tokens[at] != "__host__") {
        return false;
      }
    }
    return true;
  });
}

}  // namespace kiln::detail
