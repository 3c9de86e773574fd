#include "support/file_lock.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <set>

#include "support/fail.hpp"
#include "support/immortal.hpp"
#include "support/signals.hpp"

namespace kiln::detail {
namespace {

/// Returns 0 or the error.
int set_lock(int file, short type, std::int64_t offset) {
  struct flock range{};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = offset;
  range.l_len = 1;
  // Some sandboxes have only the older locks, which hold between processes but not threads.
  const bool done = ::fcntl(file, F_OFD_SETLK, &range) == 0 ||
                    (errno == EINVAL && ::fcntl(file, F_SETLK, &range) == 0);
  return done ? 0 : errno;
}

/// A lock lasts as long as any copy of its descriptor, so a forked child closes its copies.
struct OpenLocks {
  OpenLocks() {
    on_fork([] {
      for (const int number : std::exchange(immortal<OpenLocks>().descriptors, {})) {
        ::close(number);
      }
    });
  }

  Mutex mutex;
  std::set<int> descriptors;
};

}  // namespace

std::optional<FileLock> FileLock::try_lock(const fs::path& path, std::int64_t offset) {
  auto& open = immortal<OpenLocks>();
  const ForkDelay until_it_is_listed;
  Descriptor file{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666)};
  if (!file) {
    fail<FileError>("cannot write {}: {}", path.native(), std::generic_category().message(errno));
  }
  const int error = set_lock(file.get(), F_WRLCK, offset);
  if (error == EAGAIN || error == EACCES) {
    return std::nullopt;
  }
  const std::scoped_lock lock{open.mutex};
  open.descriptors.insert(file.get());
  return FileLock{std::move(file), offset, error == 0};
}

// NOLINTNEXTLINE(bugprone-exception-escape): `try_lock` has taken the same mutex in this process.
FileLock::~FileLock() {
  if (generation_ != fork_generation()) {
    file_.release();
  } else if (file_) {
    set_lock(file_.get(), F_UNLCK, offset_);  // A program that is being spawned has a copy.
    auto& open = immortal<OpenLocks>();
    const std::scoped_lock lock{open.mutex};
    open.descriptors.erase(file_.get());
  }
}

std::optional<std::uint64_t> FileLock::read_number() const {
  std::array<std::uint64_t, 2> words{};
  const bool whole = ::pread(file_.get(), words.data(), sizeof words, 0) == sizeof words;
  return whole && words[0] == ~words[1] ? std::optional{words[0]} : std::nullopt;
}

bool FileLock::write_number(std::uint64_t number) const {
  const std::array<std::uint64_t, 2> words{number, ~number};
  const QuietWrites quiet;
  return ::pwrite(file_.get(), words.data(), sizeof words, 0) == sizeof words;
}

}  // namespace kiln::detail
