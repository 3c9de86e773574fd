#include "toolkit/cuda_headers.hpp"

#include <algorithm>
#include <optional>

#include "support/environment.hpp"
#include "support/file_status.hpp"
#include "support/folders.hpp"
#include "support/hash.hpp"
#include "support/immortal.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"
#include "toolkit/nvrtc.hpp"
#include "toolkit/packages.hpp"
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

bool is_whole(const std::vector<fs::path>& folders) {
  return has_header(folders, "cuda/std/type_traits") && has_header(folders, "crt/host_defines.h");
}

/// The runtime's headers that go with any of these folders of libraries, in their order.
std::vector<CudaHeaders> headers_beside(const std::vector<fs::path>& library_folders) {
  std::vector<CudaHeaders> found;
  for (const fs::path& library_folder : library_folders) {
    for (const fs::path& folder : sibling_folders(library_folder, "cuda_runtime", "include")) {
      if (const auto version = header_version(folder)) {
        found.push_back({*version, with_companions(folder)});
      }
    }
  }
  return found;
}

std::vector<fs::path> folders_of(const fs::path& library) {
  return {library.parent_path(), real_path(library).parent_path()};
}

/// From 13.3 on, NVRTC carries the headers that device code most often needs, and unpacks them
/// once.
std::vector<fs::path> unpack_bundled_headers(const Nvrtc& compiler) {
  using Install = nvrtcResult(const char* folder, unsigned flags, const char** log);
  auto* const install =
      reinterpret_cast<Install*>(compiler.library.symbol("nvrtcInstallBundledHeaders"));
  if (install == nullptr) {
    return {};
  }
  std::string failure;
  for (const fs::path& home : {default_cache_folder(), own_temporary_folder()}) {
    const fs::path folder = fs::absolute(home) / "headers" / hash(compiler.identity).hex();
    const char* messages = nullptr;
    const QuietWrites quiet;
    try {
      make_private_folder(home);
    } catch (const FileError& error) {
      failure = error.what();
      continue;
    }
    const bool is_trusted = is_private(home) || home == environment("KILN_CACHE_DIR");
    if (is_trusted && install(folder.c_str(), 0, &messages) == NVRTC_SUCCESS) {
      return with_companions(folder);
    }
    if (std::error_code ignored; is_trusted && !is_file(folder / ".nvrtc_headers_version")) {
      fs::remove_all(folder, ignored);
    }
    failure = messages != nullptr ? messages : "others can write to " + home.native();
  }
  log(LogLevel::warning, "NVRTC cannot unpack its own headers: {}", failure);
  return {};
}

}  // namespace

bool has_header(const std::vector<fs::path>& folders, std::string_view name) {
  return std::ranges::any_of(folders, [&](const fs::path& each) { return is_file(each / name); });
}

bool has_whole_headers(const fs::path& library) {
  constexpr std::string_view builtins = "libnvrtc-builtins.so.13.";
  const auto carries_headers = [&](const fs::path& path) {
    return parse_integer<int>(path.filename().native().substr(builtins.size())) >= 3;
  };
  const auto suits = [&](const CudaHeaders& headers) {
    return library.extension() == fmt::format(".{}", headers.version.major) &&
           is_whole(headers.folders);
  };
  return std::ranges::any_of(headers_beside(folders_of(library)), suits) ||
         (library.extension() == ".13" &&
          std::ranges::any_of(list_folder(real_path(library).parent_path(), builtins),
                              carries_headers));
}

CudaHeaders CudaHeaders::load() {
  const Nvrtc& compiler = nvrtc();
  std::vector<fs::path> libraries = folders_of(compiler.library.path());
  libraries.insert(libraries.end(), library_folders().begin(), library_folders().end());
  const std::vector<CudaHeaders> found = headers_beside(libraries);

  // pip often leaves the minor versions unequal, and headers of the same major version do work.
  const auto merit = [&](const CudaHeaders& headers) {
    return std::tuple{headers.version.major == compiler.version.major, is_whole(headers.folders),
                      headers.version == compiler.version};
  };
  const auto best = std::ranges::max_element(found, {}, merit);
  const auto [fits, whole, exact] =
      best != found.end() ? merit(*best) : std::tuple{false, false, false};
  if (fits && whole && exact) {
    return *best;
  }
  if (std::vector<fs::path> folders = unpack_bundled_headers(compiler); !folders.empty()) {
    if (fits) {  // For what the bundle lacks, such as cuRAND.
      folders.insert(folders.end(), best->folders.begin(), best->folders.end());
    }
    return {compiler.version, std::move(folders)};
  }
  if (fits) {
    return *best;
  }
  std::string others;
  for (const CudaHeaders& headers : found) {
    if (const std::string& folder = headers.folders.front().native(); !contains(others, folder)) {
      others += fmt::format("\n  {} has those of {}", folder, headers.version.text());
    }
  }
  fail<ToolkitError>(
      "No CUDA headers match NVRTC {0} at {1}. Set CUDA_HOME to a whole CUDA Toolkit, or run "
      "`pip install \"cuda-toolkit[cudart,cccl,{3}]=={0}.*\"`.{2}",
      compiler.version.text(), compiler.library.path().native(), others,
      part_with_header("crt/host_defines.h", compiler.version));
}

const std::vector<fs::path>& toolkit_include_paths() {
  const CudaHeaders* const headers = Loaded<CudaHeaders>::instance().find();
  return headers != nullptr ? headers->folders : immortal<std::vector<fs::path>>();
}

}  // namespace kiln::detail
