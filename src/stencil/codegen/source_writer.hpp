#pragma once

#include <fmt/core.h>

#include <set>
#include <string>

#include "stencil/schedule/layouts.hpp"

namespace kiln::detail {

/// Builds the code of one kernel, line by line.
class SourceWriter {
 public:
  template <class... Arguments>
  void operator()(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_.append(fmt::format(format, std::forward<Arguments>(arguments)...)).push_back('\n');
  }

  /// Declares `AxisX`, `AxisY` or `AxisZ`.
  void declare_axis(std::size_t place, const Axes& axes, std::pair<int, int> cells_and_threads,
                    std::pair<int, int> reach, bool wraps);
  /// Declares the type of a rule, from those three.
  void declare_rule(std::size_t number, const ir::Rule& rule, const Axes& axes);

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

/// The C++ name for something of the user's. Its ending keeps it from being a keyword, a macro, or
/// the name for anything else.
std::string identifier(std::string_view name, std::string_view ending, std::size_t slot);
std::string field_identifier(const ir::Program& program, std::size_t slot,
                             std::string_view ending = "field");

std::string_view type_name(ir::ValueType type);
std::string element_name(const ir::Program& program, std::size_t field);

/// The rules by which a program reads at offsets; or else the text's own.
std::set<std::size_t> rules_in_use(const ir::Program& program);

}  // namespace kiln::detail
