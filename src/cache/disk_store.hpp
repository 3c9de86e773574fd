#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "kiln/cache.hpp"
#include "support/file.hpp"
#include "support/hash.hpp"

namespace kiln::detail {

/// A folder that many processes share. It holds:
///
///     entries/ab/ab01…   a value, whose modification time is its last use
///     sources/ab01…/k.cu source text, for debuggers and profilers
///     lock               a byte to lock for each key, and an upper bound on the size of the rest
///
/// Nothing else in the folder is ever counted or removed.
class DiskStore final : public CacheStore {
 public:
  /// A folder that Kiln chose itself is used only if it is the user's alone.
  DiskStore(const fs::path& folder, std::uint64_t capacity, bool must_be_private);

  std::optional<std::string> load(const std::string& key) override;
  void store(const std::string& key, std::string_view value) override;
  std::optional<Lease> try_lease(const std::string& key) override;

  /// Keeps `text` in a file called `name`, and gives its path.
  fs::path store_source(const fs::path& name, std::string_view text);

  /// Visits the entries, those used longest ago first, without counting that as a use.
  void for_each_entry(const std::function<void(const Digest&, std::string_view)>& visit);

  std::uint64_t capacity() const { return capacity_; }
  CacheUsage usage() const;
  void clear();

 private:
  struct Item {
    fs::path path;
    std::uint64_t size;
    std::int64_t last_use;
  };

  fs::path path_of(const std::string& key) const;
  void check_folder(bool create);
  void write(const fs::path& path, std::string_view bytes);
  std::vector<Item> list() const;
  /// Removes the items used longest ago until the rest fit, and returns the size of those.
  std::uint64_t evict() const;

  fs::path folder_;
  std::uint64_t capacity_;
  std::atomic<bool> trusted_;
};

}  // namespace kiln::detail
