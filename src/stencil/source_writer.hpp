#pragma once

#include <fmt/core.h>

#include <span>
#include <string>

#include "stencil/plan.hpp"

namespace kiln::detail {

/// Builds a generated source, line by line.
class SourceWriter {
 public:
  /// Begins with where it came from, and the `blocks` of kernels/.
  SourceWriter(const Analysis& analysis, const Plan& plan, const std::vector<std::string>& blocks);

  template <class... Arguments>
  void operator()(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_.append(fmt::format(format, std::forward<Arguments>(arguments)...)).push_back('\n');
  }

  /// Declares `AxisX`, `AxisY` or `AxisZ`.
  void declare_axis(std::size_t axis, const Plan& plan, std::pair<int, int> reach,
                    const AxisBoundary& rule);

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

std::string element_name(const Plan::Field& field);

}  // namespace kiln::detail
