#include "support/limits.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

std::uint64_t soft_limit(decltype(RLIMIT_AS) resource) {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(resource, &limit);
  return limit.rlim_cur;
}

/// The bytes on a line such as "VmSize:  1024 kB".
std::uint64_t amount_in(const char* file, std::string_view label) {
  const std::string text = try_read_file(file).value_or("");
  std::string_view rest{
      text.begin() + static_cast<std::ptrdiff_t>(std::min(text.size(), text.find(label))),
      text.end()};
  consume(rest, label);
  rest = trim(rest);
  return parse_integer<std::uint64_t>(take_word(rest)).value_or(0) << 10;
}

std::uint64_t left_of(std::uint64_t limit, const char* file, std::string_view label) {
  return limit == no_limit ? no_limit : limit - std::min(limit, amount_in(file, label));
}

}  // namespace

std::uint64_t file_size_limit() { return soft_limit(RLIMIT_FSIZE); }

std::uint64_t address_space_left() {
  const bool is_strict = try_read_file("/proc/sys/vm/overcommit_memory") == "2\n";
  return std::min({left_of(soft_limit(RLIMIT_AS), "/proc/self/status", "VmSize:"),
                   left_of(soft_limit(RLIMIT_DATA), "/proc/self/status", "VmData:"),
                   left_of(is_strict ? amount_in("/proc/meminfo", "CommitLimit:") : no_limit,
                           "/proc/meminfo", "Committed_AS:")});
}

std::uint64_t free_space(const fs::path& folder) {
  std::error_code error;
  const fs::space_info space = fs::space(folder, error);
  return error || ::access(folder.c_str(), W_OK) != 0 ? 0 : space.available;
}

}  // namespace kiln::detail
