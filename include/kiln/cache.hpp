#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kiln/cache_store.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"

namespace kiln {

struct CacheOptions {
  /// By default `KILN_CACHE_DIR`, and else "kiln" under `XDG_CACHE_HOME` or ~/.cache.
  std::filesystem::path directory{};
  /// The bytes to keep on disk, or 0 to use none. By default `KILN_CACHE_MAX_SIZE`, and else 2 GiB.
  std::optional<std::uint64_t> max_size{};
  /// The bytes to keep in memory, or 0 to use none.
  std::size_t max_memory = std::size_t{256} << 20;
  /// Asked in turn after the disk. A hit in one counts as remote.
  std::vector<std::shared_ptr<CacheStore> > stores{};
  /// How long to wait for someone else's compile of the same code, before compiling it too.
  std::chrono::milliseconds max_wait = std::chrono::minutes{2};
  /// A Redis or Valkey server to ask last, as in "redis://:password@host:6379?expiry=7d", or "" for
  /// none. By default `KILN_REMOTE_CACHE`. Whoever can write to it can run code on your GPU.
  std::optional<std::string> remote{};
};

/// What one `Cache` has done in this process.
struct CacheCounters {
  std::uint64_t memory_hits = 0;
  std::uint64_t disk_hits = 0;
  std::uint64_t remote_hits = 0;
  std::uint64_t misses = 0;

  bool operator==(const CacheCounters&) const = default;
};

/// What a cache holds on disk.
struct CacheUsage {
  std::filesystem::path directory{};  ///< Empty if it uses no disk.
  std::uint64_t entries = 0;
  std::uint64_t size = 0;
  std::uint64_t max_size = 0;
};

namespace detail {
class Tiers;
}

/// Where compiles and links keep their results: memory, then disk, then any further stores. A
/// result is used only while every header that went into it is unchanged. Copies share it.
class KILN_API Cache {
 public:
  explicit Cache(const CacheOptions& options = {});
  /// One that keeps nothing.
  static Cache none();

  CacheCounters counters() const;
  /// Counts the files, so it takes a while for a large cache.
  CacheUsage usage() const;
  /// Empties the memory and the disk, and leaves further stores alone. Throws `FileError`.
  void clear() const;

  /// Writes what the disk holds to one file, whole or not at all. Gives the count of entries.
  std::uint64_t export_to(const std::filesystem::path& path) const;
  /// Adds the entries of such a file to the disk, and gives their count. It adds none if the file
  /// is damaged, or larger than the cache.
  std::uint64_t import_from(const std::filesystem::path& path) const;

 private:
  friend detail::Access;

  detail::Shared<detail::Tiers> state_;
};

/// The cache of all that is given none. Until it is set it has the default options, or is
/// `Cache::none()` if `KILN_CACHE=off`.
KILN_API Cache default_cache();
KILN_API void set_default_cache(const Cache& cache);

}  // namespace kiln

#endif
