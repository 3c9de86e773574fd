#pragma once

#include <cstdint>
#include <memory>

#include "kiln/cache_store.hpp"
#include "support/file.hpp"
#include "support/hash.hpp"

namespace kiln::detail {

/// Where precompiled headers are kept, up to a total size, with notes on them.
class Shelf {
 public:
  using File = std::shared_ptr<const Descriptor>;

  Shelf() = default;
  Shelf(const Shelf&) = delete;
  Shelf& operator=(const Shelf&) = delete;
  virtual ~Shelf() = default;

  virtual CacheStore& notes() = 0;
  /// Whether other processes use it.
  virtual bool is_shared() const = 0;
  /// The folder to make a file in before it is put here.
  virtual fs::path workshop() const = 0;
  /// Takes the file at `path`, and drops those used longest ago until all fit.
  virtual void put(const Digest& name, const fs::path& path, std::uint64_t max_size) = 0;
  /// Null if it has gone. The file stays readable for as long as the result is held.
  virtual File open(const Digest& name) = 0;
};

/// Its files have no names, so they go with the process however that ends.
std::unique_ptr<Shelf> make_private_shelf();
/// For processes that are forked from one: NVRTC refuses what any other made.
std::unique_ptr<Shelf> make_shared_shelf(const fs::path& folder);

}  // namespace kiln::detail
