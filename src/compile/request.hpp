#pragma once

#include <map>
#include <string>
#include <vector>

#include "kiln/program.hpp"

namespace kiln::detail {

/// All that decides what NVRTC makes, but for the files that it reads.
struct CompileRequest {
  const std::string& name;
  const std::string& source;
  const Headers& headers;
  std::vector<std::string> flags;  ///< The first is the target.
  const std::vector<std::string>& name_expressions;
  CodeType type;
  bool has_line_info = false;
  /// Where a debugger can find the text that is held in memory, by that text's name.
  std::map<std::string, std::string> debug_paths{};
};

}  // namespace kiln::detail
