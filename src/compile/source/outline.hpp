#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compile/source/expanded_text.hpp"

// A rough parse of C++ into its declarations, enough to tell host code from device code.
namespace kiln::detail {

/// One name that a declaration declares. Numbers are indices of tokens.
///
///     static int *Grid::cells[4] = {};
///                ^begin ^name    ^initializer   `qualified` is at Grid
struct Declarator {
  std::size_t begin = 0;
  std::size_t qualified = 0;
  std::size_t name = 0;
  std::size_t initializer = 0;  ///< Or a function's body, from a constructor's `:`; else `end`.
  std::size_t end = 0;

  bool is_qualified() const { return qualified + 1 < name; }
};

/// A declaration in a namespace or a class.
struct Declaration {
  enum class Kind : std::uint8_t {
    function,
    variable,  ///< Or a data member.
    type,      ///< Or an alias, a concept, a using-declaration or a deduction guide.
    other,     ///< An assertion, a using-directive, or what could not be read.
  };

  Kind kind = Kind::other;
  std::size_t begin = 0;
  std::size_t specifiers = 0;  ///< After any `template <...>`.
  std::size_t end = 0;
  std::vector<Declarator> declarators{};
  std::vector<std::string_view> type_names{};  ///< Of its class or alias, and of its enumerators.
  std::size_t class_body = 0;                  ///< The `{` of the class that it defines, or 0.
  std::optional<std::size_t> parent{};         ///< The class that it is a member of.
  std::size_t after_members = 0;  ///< Its members follow it in the outline, up to here.
  std::string scope{};            ///< As in "lib::Grid::", without anonymous namespaces.

  bool is_template = false;  ///< Or a member of a template.
  bool is_specialization = false;
  bool is_instantiation = false;
  bool is_device = false;  ///< It has an attribute that puts it on the device.
  bool is_kernel = false;
  std::vector<std::size_t> host_attributes{};

  bool has_body(const ExpandedText& text) const;
  /// Whether `word` stands before its first name, outside any brackets.
  bool has_specifier(const ExpandedText& text, std::string_view word) const;
};

/// The declarations of a text, in order. It knows no types, and so goes by brackets and keywords.
/// It never fails, and takes `__device__` and the like whether expanded or not.
using Outline = std::vector<Declaration>;
Outline read_outline(const ExpandedText& text);

}  // namespace kiln::detail
