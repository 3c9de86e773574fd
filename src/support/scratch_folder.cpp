#include "support/scratch_folder.hpp"

#include <cerrno>
#include <cstdlib>
#include <thread>

#include "support/fail.hpp"
#include "support/file_status.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view name_prefix = "kiln-scratch-";
constexpr const char* owner_file = "owner";

// An owner writes a number once it has the lock, so a folder that is only being made is spared.
void remove_abandoned(const fs::path& parent) {
  for (const fs::path& folder : list_folder(parent, name_prefix)) {
    std::error_code ignored;
    if (fs::is_symlink(folder, ignored) || !is_private(folder) || !is_file(folder / owner_file)) {
      continue;
    }
    try {
      if (const auto lock = FileLock::try_lock(folder / owner_file, 0);
          lock && lock->is_held() && lock->read_number()) {
        fs::remove_all(folder, ignored);
      }
    } catch (const FileError&) {  // NOLINT(bugprone-empty-catch): someone else has removed it.
    }
  }
}

}  // namespace

ScratchFolder::ScratchFolder(const fs::path& parent) {
  remove_abandoned(parent);
  std::error_code ignored;
  std::string name = fs::absolute(parent, ignored) / fmt::format("{}XXXXXX", name_prefix);
  if (::mkdtemp(name.data()) == nullptr) {
    fail<FileError>("cannot make a folder in {}: {}", parent.native(),
                    std::generic_category().message(errno));
  }
  path_ = name;
  while (!owner_) {
    if (auto lock = FileLock::try_lock(path_ / owner_file, 0)) {
      owner_.emplace(std::move(*lock)).write_number(1);
    }
    std::this_thread::yield();
  }
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace kiln::detail
