#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

/// A kernel as the text defines it. The compiler has the last word on whether it exists.
struct KernelDeclaration {
  enum class Form : std::uint8_t { function, generic, instance };

  Form form = Form::function;
  std::vector<std::string> namespaces{};  ///< Outermost first; an anonymous one is empty.
  std::string name{};
  std::string template_arguments{};  ///< Of an instance, with their brackets, if it spells them.
  std::string parameters{};          ///< The list, spelled as a function type takes it.
  std::vector<std::string> parameter_names{};
  bool conditional = false;  ///< Under an `#if` that is not an include guard.

  /// As in "lib::saxpy".
  std::string qualified_name() const;
};

/// Reads the tokens of a declaration, up to its body or semicolon. Nothing unless they define or
/// instantiate a kernel.
std::optional<KernelDeclaration> parse_kernel(std::span<const std::string_view> tokens,
                                              bool has_body);

}  // namespace kiln::detail
