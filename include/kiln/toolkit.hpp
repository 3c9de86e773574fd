#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <filesystem>
#include <string>
#include <vector>

#include "kiln/detail/export.hpp"

namespace kiln {

/// One part of CUDA, as found on this machine.
struct ToolkitComponent {
  bool found = false;
  int version_major = 0;
  int version_minor = 0;
  std::filesystem::path path{};
  std::string problem{};  ///< What is missing or does not fit, and the cure.
};

struct ToolkitInfo {
  ToolkitComponent nvrtc{};
  ToolkitComponent nvjitlink{};
  ToolkitComponent headers{};
  ToolkitComponent driver{};
  /// Searched by every compile, after the program's own.
  std::vector<std::filesystem::path> include_paths{};
  ToolkitComponent nvcc{};           ///< Optional. It is the one that came with NVRTC.
  ToolkitComponent host_compiler{};  ///< Only nvcc needs it.
  ToolkitComponent nvfatbin{};       ///< Only making a fatbin needs it.
};

/// Finds and loads every part. This does not initialise CUDA.
KILN_API ToolkitInfo toolkit_info();

/// Takes NVRTC, nvJitLink and the headers from `root` and nowhere else. `root` is a toolkit, a
/// conda prefix, or the folder that holds the `nvidia` folder of NVIDIA's wheels. Throws once a
/// toolkit has been searched for, so call it first.
KILN_API void set_toolkit_root(const std::filesystem::path& root);

/// The folder that holds `kiln/kiln.hpp`.
KILN_API std::filesystem::path include_path();

}  // namespace kiln

#endif
