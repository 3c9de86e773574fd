#include "cache/settings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "cache/redis_store.hpp"
#include "kiln/error.hpp"
#include "support/environment.hpp"
#include "support/folders.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::uint64_t default_max_size = std::uint64_t{2} << 30;

std::string lower_case(std::string_view text) {
  std::string result{trim(text)};
  std::ranges::transform(result, result.begin(), [](unsigned char c) { return std::tolower(c); });
  return result;
}

/// Reads "4096", "500M", "1.5 GB" or "2GiB", all in powers of 1024.
std::optional<std::uint64_t> parse_size(const std::string& text) {
  double size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  std::string_view unit = trim(end);
  if (const std::size_t power = std::string_view{"kmgt"}.find(unit.substr(0, 1));
      !unit.empty() && power != std::string_view::npos) {
    size *= static_cast<double>(std::uint64_t{1024} << (10 * power));
    unit.remove_prefix(unit.substr(1) == "ib" ? 2 : 1);
  }
  const bool valid =
      error == std::errc{} && (unit.empty() || unit == "b") && size >= 0 && size < 0x1p62;
  return valid ? std::optional{static_cast<std::uint64_t>(size)} : std::nullopt;
}

}  // namespace

std::uint64_t size_from_environment(const char* variable, std::uint64_t fallback) {
  const auto text = environment(variable);
  const auto size = text ? parse_size(lower_case(*text)) : fallback;
  if (text && !size) {
    log(LogLevel::warning, "{} is \"{}\", not a size such as 500M; using {}M", variable, *text,
        fallback >> 20);
  }
  return size.value_or(fallback);
}

bool is_cache_on() {
  const std::string value = lower_case(environment("KILN_CACHE").value_or("on"));
  const bool off = value == "off" || value == "0" || value == "false" || value == "no";
  if (!off && value != "on" && value != "1" && value != "true" && value != "yes") {
    log(LogLevel::warning, "KILN_CACHE is \"{}\", not on or off; a folder goes in KILN_CACHE_DIR",
        value);
  }
  return !off;
}

std::shared_ptr<DiskStore> open_disk_store(const CacheOptions& options) {
  const std::uint64_t capacity =
      options.max_size ? *options.max_size
                       : size_from_environment("KILN_CACHE_MAX_SIZE", default_max_size);
  if (capacity == 0) {
    return nullptr;
  }
  const fs::path named = options.directory.empty()
                             ? fs::path{environment("KILN_CACHE_DIR").value_or("")}
                             : options.directory;
  return std::make_shared<DiskStore>(named.empty() ? standard_cache_folder() : named, capacity,
                                     named.empty());
}

std::shared_ptr<CacheStore> open_remote_store(const CacheOptions& options) {
  const std::string url = options.remote.value_or(environment("KILN_REMOTE_CACHE").value_or(""));
  try {
    return trim(url).empty() || lower_case(url) == "off" ? nullptr : make_redis_store(url);
  } catch (const ArgumentError& error) {
    if (options.remote) {
      throw;
    }
    log(LogLevel::warning, "KILN_REMOTE_CACHE is ignored: {}", error.what());
    return nullptr;
  }
}

std::shared_ptr<DiskStore> open_temporary_store() {
  return std::make_shared<DiskStore>(own_temporary_folder(), default_max_size / 8, true);
}

}  // namespace kiln::detail
