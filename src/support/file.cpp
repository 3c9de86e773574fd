#include "support/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <system_error>

#include "support/fail.hpp"
#include "support/signals.hpp"

namespace kiln::detail {
namespace {

[[noreturn]] void fail_to(std::string_view verb, const fs::path& path, int error) {
  fail<FileError>("cannot {} {}: {}", verb, path.native(), std::generic_category().message(error));
}

/// Reads to the end, as the size of a pipe is not known beforehand. Returns 0 or the error.
int read_all(int descriptor, std::size_t expected, std::size_t limit, std::string& bytes) {
  if (expected > limit) {
    return EFBIG;
  }
  bytes.resize(expected + 1);
  std::size_t size = 0;
  while (size <= limit) {
    if (size == bytes.size()) {
      bytes.resize(std::min(limit + 1, (2 * size) + 4096));
    }
    const ssize_t count = ::read(descriptor, &bytes[size], bytes.size() - size);
    if (count == 0) {
      bytes.resize(size);
      return 0;
    }
    if (count < 0 && errno != EINTR) {
      return errno;
    }
    size += static_cast<std::size_t>(std::max<ssize_t>(count, 0));
  }
  return EFBIG;
}

/// Returns 0 or the error. Network file systems report a full disk only at the close.
int write_and_close(Descriptor file, std::string_view bytes) {
  const QuietWrites quiet;
  while (!bytes.empty()) {
    const ssize_t count = ::write(file.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) {
      return errno;
    }
    bytes.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  }
  return ::close(file.release()) == 0 ? 0 : errno;
}

int write_beside_and_rename(const fs::path& path, std::string_view bytes) {
  std::uint64_t unique = 0;
  if (::getentropy(&unique, sizeof unique) != 0) {
    return errno;
  }
  const fs::path temporary = path.parent_path() / fmt::format(".kiln-{:016x}.tmp", unique);
  Descriptor file{::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
  if (!file) {
    return errno;
  }
  int error = write_and_close(std::move(file), bytes);
  if (error == 0 && ::rename(temporary.c_str(), path.c_str()) != 0) {
    error = errno;
  }
  if (error != 0) {
    ::unlink(temporary.c_str());
  }
  return error;
}

}  // namespace

Descriptor::Descriptor(int number) noexcept : number_{number} {
  if (number >= 0 && number <= STDERR_FILENO) {
    number_ = ::fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    ::close(number);
  }
}

Descriptor::~Descriptor() {
  if (number_ >= 0) {
    ::close(number_);
  }
}

std::string Descriptor::path() const { return fmt::format("/proc/self/fd/{}", number_); }

Descriptor open_to_read(const fs::path& path) {
  return Descriptor{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
}

std::string read_file(const fs::path& path, std::size_t limit) {
  const Descriptor file = open_to_read(path);
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) {
    fail_to("read", path, errno);
  }
  std::string bytes;
  const int error = read_all(file.get(), static_cast<std::size_t>(status.st_size), limit, bytes);
  if (error == EFBIG) {
    fail<FileError>("cannot read {}: it is larger than the limit of {} MiB", path.native(),
                    limit >> 20);
  }
  if (error != 0) {
    fail_to("read", path, error);
  }
  return bytes;
}

std::optional<std::string> try_read_file(const fs::path& path, std::size_t limit) {
  const Descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  struct stat status{};
  std::string bytes;
  if (!file || ::fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      read_all(file.get(), static_cast<std::size_t>(status.st_size), limit, bytes) != 0) {
    return std::nullopt;
  }
  return bytes;
}

void replace_file(const fs::path& path, std::string_view bytes) {
  int error = 0;
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) {
    error = write_beside_and_rename(path, bytes);
  } else if (S_ISREG(status.st_mode)) {
    error = write_beside_and_rename(real_path(path), bytes);
  } else {
    // A rename would put a plain file in the place of /dev/null or of a pipe.
    Descriptor file{::open(path.c_str(), O_WRONLY | O_CLOEXEC)};
    error = file ? write_and_close(std::move(file), bytes) : errno;
  }
  if (error != 0) {
    fail_to("write", path, error);
  }
}

void publish_file(const fs::path& path, std::string_view bytes) {
  if (const int error = write_beside_and_rename(path, bytes); error != 0) {
    fail_to("write", path, error);
  }
}

bool is_temporary_file(const fs::path& path) {
  return path.filename().native().starts_with(".kiln-") && path.extension() == ".tmp";
}

std::vector<fs::path> list_folder(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry{folder, error}; !error && entry != fs::directory_iterator{};
       entry.increment(error)) {
    if (entry->path().filename().native().starts_with(prefix)) {
      paths.push_back(entry->path());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

fs::path real_path(const fs::path& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(path, error);
  return error ? path : real;
}

}  // namespace kiln::detail
