#include "toolkit/search.hpp"

#include <algorithm>
#include <optional>
#include <span>

#include "kiln/toolkit.hpp"
#include "support/environment.hpp"
#include "support/fail.hpp"
#include "support/file.hpp"
#include "support/immortal.hpp"
#include "support/shared_library.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Paths = std::vector<fs::path>;

#ifdef __aarch64__
constexpr std::string_view target_folder = "targets/sbsa-linux";
constexpr std::string_view debian_folder = "lib/aarch64-linux-gnu";
#else
constexpr std::string_view target_folder = "targets/x86_64-linux";
constexpr std::string_view debian_folder = "lib/x86_64-linux-gnu";
#endif

Paths path_list(const char* variable) {
  Paths paths;
  const std::string value = environment(variable).value_or("");
  for (std::string_view rest = value; !rest.empty();) {
    if (const std::string_view path = take_until(rest, ':'); !path.empty()) {
      paths.emplace_back(path);
    }
  }
  return paths;
}

/// The prefix of the first `program` on the `PATH`. Links stay, since a venv's Python is one.
Paths prefix_of_program(std::string_view program) {
  for (const fs::path& folder : path_list("PATH")) {
    if (is_file(folder / program)) {
      return {(folder / "..").lexically_normal()};
    }
  }
  return {};
}

class FolderList {
 public:
  void add(const fs::path& folder) {
    if (is_folder(folder) && std::ranges::find(folders_, folder) == folders_.end()) {
      folders_.push_back(fs::absolute(folder));
    }
  }

  void add_toolkits(const Paths& roots) {
    for (const fs::path& root : roots) {
      add(root / "lib64");
      add(root / "lib");
      add(root / target_folder / "lib");
      add(root / debian_folder);
    }
  }

  void add_wheels(const Paths& sites) {
    for (const fs::path& site : sites) {
      for (const char* package : {"cu13", "cuda_nvrtc", "nvjitlink", "nvfatbin"}) {
        add(site / "nvidia" / package / "lib");
      }
    }
  }

  void add_pythons(const Paths& prefixes) {
    for (const fs::path& prefix : prefixes) {
      for (const fs::path& python : list_folder(prefix / "lib", "python3")) {
        add_wheels({python / "site-packages", python / "dist-packages"});
      }
    }
  }

  const Paths& folders() const { return folders_; }

 private:
  Paths folders_;
};

Paths own_site_packages() {
  for (fs::path path = own_library_path(); path.has_relative_path(); path = path.parent_path()) {
    if (path.filename() == "site-packages" || path.filename() == "dist-packages") {
      return {path};
    }
  }
  return {};
}

FolderList named_folders() {
  FolderList list;
  list.add_toolkits(path_list("CUDA_HOME"));
  list.add_toolkits(path_list("CUDA_PATH"));
  return list;
}

Paths default_folders() {
  FolderList list = named_folders();
  list.add_toolkits(path_list("CONDA_PREFIX"));
  list.add_wheels(own_site_packages());
  list.add_wheels(path_list("PYTHONPATH"));
  list.add_pythons(path_list("VIRTUAL_ENV"));
  list.add_pythons(path_list("CONDA_PREFIX"));
  list.add_pythons(prefix_of_program("python3"));
  if (const auto home = environment("HOME")) {
    list.add_pythons({fs::path{*home} / ".local"});
  }

  for (const fs::path& folder : path_list("LD_LIBRARY_PATH")) {
    list.add(folder);
  }
  list.add_toolkits(prefix_of_program("nvcc"));
  list.add_toolkits({"/usr/local/cuda", "/opt/cuda"});
  Paths versioned = list_folder("/usr/local", "cuda-");
  std::ranges::reverse(versioned);
  list.add_toolkits(versioned);
  list.add_toolkits({"/usr"});
#ifdef KILN_FALLBACK_TOOLKIT
  list.add_toolkits({KILN_FALLBACK_TOOLKIT});
#endif
  return list.folders();
}

Paths folders_under(const fs::path& root) {
  FolderList list;
  list.add_toolkits({root});
  list.add_wheels({root});
  return list.folders();
}

struct Search {
  Mutex mutex;
  std::optional<fs::path> root;
  std::optional<Paths> folders;
  std::size_t named = 0;  ///< How many of the first folders the user has named.
};

}  // namespace

const Paths& library_folders() {
  Search& search = immortal<Search>();
  const std::scoped_lock lock{search.mutex};
  if (!search.folders) {
    search.folders = search.root ? folders_under(*search.root) : default_folders();
    search.named = search.root ? 0 : named_folders().folders().size();
  }
  return *search.folders;
}

bool is_named_folder(const fs::path& folder) {
  const Paths& all = library_folders();
  return std::ranges::count(std::span{all}.first(immortal<Search>().named), folder) > 0;
}

void set_library_folders(Paths folders) {
  immortal<Search>().named = folders.empty() ? 0 : 1;
  immortal<Search>().folders = std::move(folders);
}

Paths library_candidates(std::string_view stem, const Paths& first_folders) {
  Paths folders = first_folders;
  folders.insert(folders.end(), library_folders().begin(), library_folders().end());
  if (!immortal<Search>().root) {
    folders.emplace_back();
  }
  Paths candidates;
  for (const fs::path& folder : folders) {
    for (const int major : cuda_majors) {
      fs::path file = folder / fmt::format("{}.so.{}", stem, major);
      if (folder.empty() || is_file(file)) {
        candidates.push_back(std::move(file));
      }
    }
  }
  return candidates;
}

Paths sibling_folders(const fs::path& library_folder, std::string_view wheel,
                      std::string_view part) {
  const fs::path prefix = library_folder.parent_path();
  // In turn: a toolkit or CUDA 13's wheels, conda, CUDA 12's wheels, and Debian's packages.
  Paths folders{prefix / part, prefix / target_folder / part, prefix.parent_path() / wheel / part};
  if (library_folder.native().ends_with(debian_folder)) {
    folders.push_back(prefix.parent_path() / part);
  }
  std::erase_if(folders, [](const fs::path& folder) { return !is_folder(folder); });
  return folders;
}

}  // namespace kiln::detail

void kiln::set_toolkit_root(const std::filesystem::path& root) {
  using namespace detail;
  if (!is_folder(root)) {
    fail<ToolkitError>("the toolkit root {} is not a folder", root.native());
  }
  Search& search = immortal<Search>();
  const std::scoped_lock lock{search.mutex};
  if (search.folders) {
    fail<ToolkitError>(
        "cannot take the toolkit from {}, as one has been searched for already; call "
        "set_toolkit_root before anything is compiled or linked",
        root.native());
  }
  search.root = fs::absolute(root);
}
