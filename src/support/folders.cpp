#include "support/folders.hpp"

#include <atomic>

#include "support/environment.hpp"
#include "support/file_status.hpp"
#include "support/limits.hpp"
#include "support/log.hpp"

namespace kiln::detail {

fs::path temporary_root() { return environment("TMPDIR").value_or("/tmp"); }

fs::path roomy_temporary_root() {
  constexpr std::uint64_t wanted = std::uint64_t{128} << 20;
  if (free_space(temporary_root()) < wanted) {
    for (const char* other : {"/tmp", "/var/tmp", "/dev/shm"}) {
      if (free_space(other) >= wanted) {
        static std::atomic_flag has_warned;
        log(has_warned.test_and_set() ? LogLevel::debug : LogLevel::warning,
            "{} has no room for temporary files, so they go to {}", temporary_root().native(),
            other);
        return other;
      }
    }
  }
  return temporary_root();
}

fs::path own_temporary_folder() { return temporary_root() / fmt::format("kiln-{}", user_id()); }

fs::path standard_cache_folder() {
  // The XDG specification says to ignore a relative path.
  if (const auto base = environment("XDG_CACHE_HOME"); base && base->starts_with('/')) {
    return fs::path{*base} / "kiln";
  }
  const auto home = environment("HOME");
  return home ? fs::path{*home} / ".cache/kiln" : own_temporary_folder();
}

fs::path default_cache_folder() {
  const auto named = environment("KILN_CACHE_DIR");
  return named ? fs::path{*named} : standard_cache_folder();
}

}  // namespace kiln::detail
