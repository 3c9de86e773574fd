#pragma once

#include <filesystem>
#include <vector>

#include "toolkit/loaded.hpp"

namespace kiln::detail {

/// The toolkit's headers that go with the loaded NVRTC.
struct CudaHeaders {
  CudaVersion version;
  std::vector<std::filesystem::path> folders;  ///< The runtime's first, then CCCL's and others.

  static CudaHeaders load();
};

bool has_header(const std::vector<std::filesystem::path>& folders, std::string_view name);

/// Whether the installation of the NVRTC at `library` has all the headers that the standard
/// library's stand-ins and the runtime's own need. It loads nothing.
bool has_whole_headers(const std::filesystem::path& library);

/// Empty if none were found, as source that includes nothing compiles without them.
const std::vector<std::filesystem::path>& toolkit_include_paths();

}  // namespace kiln::detail
