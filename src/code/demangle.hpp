#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

/// A symbol as source would name it, without anonymous namespaces. Nothing if it is not mangled.
std::optional<std::string> demangle(std::string_view symbol);
/// Demangles what `std::type_info::name` gives.
std::string demangle_type(const char* name);
/// `text` with every symbol in it demangled.
std::string demangle_within(std::string_view text);

struct FunctionText {
  std::string name;
  std::vector<std::string> parameters;
};

/// Takes a demangled function apart. Nothing if it has no parameter list.
std::optional<FunctionText> split_function(std::string_view text);

/// Turns the demangler's "float const*" into "const float*".
std::string with_leading_const(std::string_view type);

}  // namespace kiln::detail
