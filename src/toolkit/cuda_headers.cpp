#include "toolkit/cuda_headers.hpp"

#include <algorithm>
#include <optional>

#include "support/file.hpp"
#include "support/immortal.hpp"
#include "support/text.hpp"
#include "toolkit/nvrtc.hpp"
#include "toolkit/search.hpp"

namespace kiln::detail {
namespace {

std::optional<CudaVersion> header_version(const fs::path& folder) {
  constexpr std::string_view marker = "#define CUDART_VERSION";
  const std::string text = try_read_file(folder / "cuda_runtime_api.h").value_or("");
  const std::size_t at = text.find(marker);
  if (at == std::string::npos) {
    return std::nullopt;
  }
  std::string_view rest = trim(std::string_view{text}.substr(at + marker.size()));
  const auto number = parse_integer<int>(take_word(rest));
  return number ? std::optional{CudaVersion::from_number(*number)} : std::nullopt;
}

/// `runtime` and the folders that complete it.
std::vector<fs::path> with_companions(const fs::path& runtime) {
  std::vector<fs::path> folders{runtime};
  if (is_folder(runtime / "cccl")) {
    folders.push_back(runtime / "cccl");
  }
  if (const fs::path package = runtime.parent_path(); package.filename() == "cuda_runtime") {
    for (const char* wheel : {"cuda_cccl", "cuda_nvcc", "curand"}) {
      if (const fs::path folder = package.parent_path() / wheel / "include"; is_folder(folder)) {
        folders.push_back(folder);
      }
    }
  }
  return folders;
}

}  // namespace

CudaHeaders CudaHeaders::load() {
  const Nvrtc& compiler = nvrtc();
  std::vector<fs::path> libraries{compiler.library.path().parent_path(),
                                  real_path(compiler.library.path()).parent_path()};
  libraries.insert(libraries.end(), library_folders().begin(), library_folders().end());

  // pip often leaves the minor versions unequal, and headers of the same major version do work.
  std::optional<CudaHeaders> same_major;
  std::string others;
  for (const fs::path& library_folder : libraries) {
    for (const fs::path& folder : sibling_folders(library_folder, "cuda_runtime", "include")) {
      const auto version = header_version(folder);
      if (!version) {
        continue;
      }
      if (*version == compiler.version) {
        return {*version, with_companions(folder)};
      }
      if (version->major == compiler.version.major && !same_major) {
        same_major = {*version, with_companions(folder)};
      }
      if (!contains(others, folder.native())) {
        others += fmt::format("\n  {} has those of {}", folder.native(), version->text());
      }
    }
  }
  if (same_major) {
    return *same_major;
  }
  fail<ToolkitError>(
      "No CUDA headers match NVRTC {0} at {1}. Set CUDA_HOME to a whole CUDA Toolkit, or run "
      "`pip install \"cuda-toolkit[cudart,cccl]=={0}.*\"`.{2}",
      compiler.version.text(), compiler.library.path().native(), others);
}

const std::vector<fs::path>& toolkit_include_paths() {
  const CudaHeaders* const headers = Loaded<CudaHeaders>::instance().find();
  return headers != nullptr ? headers->folders : immortal<const std::vector<fs::path>>();
}

}  // namespace kiln::detail
