#include "code/spelling.hpp"

#include <algorithm>
#include <array>

#include "code/demangle.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

struct KnownType {
  std::string_view name;
  TypeKind kind;
  std::size_t size;
};

using enum TypeKind;

constexpr auto known_types = std::to_array<KnownType>({
    {"void", none, 0},
    {"bool", boolean, 1},
    {"char", kind_of<char>(), 1},
    {"signed char", signed_integer, 1},
    {"unsigned char", unsigned_integer, 1},
    {"short", signed_integer, 2},
    {"unsigned short", unsigned_integer, 2},
    {"int", signed_integer, 4},
    {"unsigned int", unsigned_integer, 4},
    {"long", signed_integer, 8},
    {"unsigned long", unsigned_integer, 8},
    {"long long", signed_integer, 8},
    {"unsigned long long", unsigned_integer, 8},
    {"__int128", signed_integer, 16},
    {"unsigned __int128", unsigned_integer, 16},
    {"char8_t", unsigned_integer, 1},
    {"char16_t", unsigned_integer, 2},
    {"char32_t", unsigned_integer, 4},
    {"wchar_t", kind_of<wchar_t>(), 4},
    {"float", floating, 4},
    {"double", floating, 8},
    {"_Float16", floating, 2},
    {"__half", floating, 2},
    {"__nv_bfloat16", bfloat, 2},
});

bool remove_suffix(std::string_view& text, std::string_view suffix) {
  const bool found = text.ends_with(suffix);
  text.remove_suffix(found ? suffix.size() : 0);
  return found;
}

Type type_from_spelling(std::string_view spelling) {
  if (spelling.ends_with('*') || spelling.ends_with('&') || contains(spelling, " (*)")) {
    if (!spelling.ends_with('>')) {
      return {pointer, sizeof(void*), std::string{spelling}};
    }
  }
  return with_library_kind({unknown, 0, std::string{spelling}});
}

/// Reads a type's name a token at a time, leaving out what `same_unqualified_name` ignores.
std::string_view next_token(std::string_view& text) noexcept {
  for (text = trim(text); !text.empty(); text = trim(text)) {
    const std::string_view word = take_word(text);
    if (word.empty()) {
      const std::string_view symbol = text.substr(0, 1);
      text.remove_prefix(1);
      return symbol;
    }
    const bool ignored = consume(text, "::") || word == "const" || word == "volatile" ||
                         (word == "long" && text.starts_with(" long"));
    if (!ignored) {
      return word;
    }
  }
  return {};
}

}  // namespace

Type with_library_kind(Type type) {
  const auto* known = std::ranges::find(known_types, type.name, &KnownType::name);
  if (known != known_types.end()) {
    type.kind = known->kind;
    type.size = known->size;
  }
  return type;
}

Parameter parameter_from_spelling(std::string_view spelling) {
  Parameter parameter{.type = type_from_spelling(spelling)};
  const bool is_view = spelling.ends_with('>') && consume(spelling, strided_view_prefix);
  if (is_view) {
    spelling = spelling.substr(0, spelling.rfind(','));
  } else if (parameter.type.kind != pointer) {
    return parameter;
  }
  const bool plain = is_view || remove_suffix(spelling, "*") || remove_suffix(spelling, "&");
  const std::string array = replace_all(spelling, "(*) ", "");
  std::string_view pointee = plain ? spelling : array;

  // A pointer's own qualifiers follow it; those of any other type lead.
  remove_suffix(pointee, " restrict");
  remove_suffix(pointee, " volatile");
  parameter.read_only = remove_suffix(pointee, " const");
  if (!pointee.ends_with('*')) {
    parameter.read_only = consume(pointee, "const ");
    consume(pointee, "volatile ");
  }
  parameter.pointee = type_from_spelling(pointee);
  return parameter;
}

bool may_be_alias(std::string_view name) {
  int depth = 0;
  for (std::size_t at = 0; at < name.size(); ++at) {
    depth += static_cast<int>(name[at] == '<') - static_cast<int>(name[at] == '>');
    if (depth == 0 && name.substr(at).starts_with(">::")) {
      return true;
    }
  }
  return contains(name, "decltype") || name.ends_with("::type") || name.ends_with("_type");
}

bool same_unqualified_name(std::string_view left, std::string_view right) noexcept {
  if (left == right) {
    return true;
  }
  while (true) {
    const std::string_view token = next_token(left);
    if (token != next_token(right)) {
      return false;
    }
    if (token.empty()) {
      return true;
    }
  }
}

std::size_t complex_size(const Type& type) noexcept {
  const std::string& name = type.name;
  if (name == "complex64" || name == "float2" || name.ends_with("complex<float>")) {
    return 8;
  }
  return name == "complex128" || name == "double2" || name.ends_with("complex<double>") ? 16 : 0;
}

KernelInfo describe_kernel(std::string lowered_name, const std::vector<Type>& revealed) {
  const auto function = split_function(demangle(lowered_name).value_or(""));
  const bool spelled = function && function->parameters.size() == revealed.size();

  KernelInfo kernel{.name = function ? function->name : lowered_name};
  kernel.lowered_name = std::move(lowered_name);
  for (std::size_t index = 0; index < revealed.size(); ++index) {
    Parameter parameter =
        spelled ? parameter_from_spelling(function->parameters[index]) : Parameter{};
    if (parameter.type.kind == unknown && parameter.type.name.starts_with(strided_view_prefix)) {
      parameter.type = {structure, revealed[index].size, parameter.type.name};
    } else if (parameter.type.kind == unknown || parameter.type.size != revealed[index].size) {
      parameter = {.type = {revealed[index].kind, revealed[index].size, parameter.type.name}};
    }
    kernel.signature.parameters.push_back(std::move(parameter));
  }
  return kernel;
}

}  // namespace kiln::detail
