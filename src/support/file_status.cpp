#include "support/file_status.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>

#include "support/fail.hpp"

namespace kiln::detail {
namespace {

constexpr std::int64_t one_second = 1'000'000'000;

std::int64_t nanoseconds(const timespec& time) { return (time.tv_sec * one_second) + time.tv_nsec; }

std::int64_t nanoseconds(const statx_timestamp& time) {
  return (time.tv_sec * one_second) + time.tv_nsec;
}

// A network file system would otherwise answer from its attribute cache, for up to a minute.
std::optional<Stamp> stamp_at(int folder, const char* path) {
  struct statx status{};
  if (::statx(folder, path, AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status) != 0 ||
      !S_ISREG(status.stx_mode)) {
    return std::nullopt;
  }
  return Stamp{status.stx_ino, status.stx_size, nanoseconds(status.stx_mtime),
               nanoseconds(status.stx_ctime)};
}

timespec clock_now() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  return now;
}

}  // namespace

bool Stamp::is_settled_at(std::int64_t time) const {
  const std::int64_t tick = changed % one_second == 0 ? 2 * one_second : one_second / 40;
  return changed + tick < time;
}

std::int64_t time_now() { return nanoseconds(clock_now()); }

std::optional<Stamp> stamp_of(const fs::path& path) { return stamp_at(AT_FDCWD, path.c_str()); }

std::int64_t last_change_above(const fs::path& path) {
  struct stat status{};
  fs::path folder = fs::absolute(path).parent_path();
  while (::stat(folder.c_str(), &status) != 0 && folder.has_relative_path()) {
    folder = folder.parent_path();
  }
  return nanoseconds(status.st_ctim);
}

// The kernel's own "now" is too coarse to order uses, but only the owner may give another.
void touch(const fs::path& path) {
  const std::array<timespec, 2> times{timespec{0, UTIME_OMIT}, clock_now()};
  if (::utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0 && errno == EPERM) {
    ::utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  }
}

void make_private_folder(const fs::path& path) {
  std::error_code ignored;
  fs::create_directories((path.has_filename() ? path : path.parent_path()).parent_path(), ignored);
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) {
    fail<FileError>("cannot make {}: {}", path.native(), std::generic_category().message(errno));
  }
}

bool is_private(const fs::path& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && status.st_uid == ::geteuid() &&
         (status.st_mode & S_IWOTH) == 0;
}

unsigned user_id() { return ::geteuid(); }

OpenFolder::OpenFolder(const fs::path& folder)
    : folder_{::open(folder.empty() ? "." : folder.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)} {
  if (!folder_ && (errno == EMFILE || errno == ENFILE || errno == ENOMEM)) {
    fail<FileError>("cannot open {}: {}", folder.native(), std::generic_category().message(errno));
  }
}

bool OpenFolder::lacks(const char* relative) const {
  struct stat status{};
  return ::fstatat(folder_.get(), relative, &status, 0) != 0;
}

std::optional<Stamp> OpenFolder::stamp_of(const char* relative) const {
  return stamp_at(folder_.get(), relative);
}

}  // namespace kiln::detail
