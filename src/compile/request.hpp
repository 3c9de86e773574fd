#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compile/flag.hpp"
#include "kiln/program.hpp"
#include "support/text.hpp"

namespace kiln::detail {

/// All that decides what a C++ compile makes, but for the files that it reads.
struct CompileRequest {
  const std::string& name;
  const std::string& source;
  const Headers& headers;
  Flags flags;  ///< As NVRTC spells them. The first is the target.
  std::vector<std::string> name_expressions;
  CodeType type;
  std::optional<Backend> backend{};
  /// Maps the name of each text in memory to a file where a debugger can find it.
  std::map<std::string, std::string> debug_paths{};

  bool has_line_info() const { return has_flag(flags, Flag::Kind::line_info); }
  /// As in "sm_90".
  std::string arch() const { return replace_all(flags.front().value, "compute_", "sm_"); }
};

}  // namespace kiln::detail
