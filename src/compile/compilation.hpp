#pragma once

#include <optional>
#include <string>

#include "code/code_data.hpp"
#include "compile/tracking/dependencies.hpp"

namespace kiln::detail {

/// The only `why_uncacheable` that would hold for every compile, and so deserves a warning.
inline constexpr std::string_view no_listing =
    "this NVRTC does not list the headers that it reads, or ulimit -f leaves no room for that";

/// The code that a C++ compile made, and what the cache needs to tell whether it is still valid.
struct Compilation {
  CodeData code;
  Dependencies dependencies{};
  std::string why_uncacheable{};  ///< Empty if `dependencies` are complete and trustworthy.
  bool names_its_files = false;   ///< Whether the code holds the path of a file of the program's.
  /// The host compiler, if nvcc made the code or would have.
  std::optional<std::string> host_compiler{};
};

}  // namespace kiln::detail
