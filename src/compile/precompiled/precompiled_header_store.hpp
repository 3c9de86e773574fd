#pragma once

#include <cstdint>
#include <memory>

#include "kiln/cache_store.hpp"
#include "support/file.hpp"
#include "support/hash.hpp"

namespace kiln::detail {

/// Keeps the files of precompiled headers up to a total size, and metadata about them.
class PrecompiledHeaderStore {
 public:
  using File = std::shared_ptr<const Descriptor>;

  PrecompiledHeaderStore() = default;
  PrecompiledHeaderStore(const PrecompiledHeaderStore&) = delete;
  PrecompiledHeaderStore& operator=(const PrecompiledHeaderStore&) = delete;
  virtual ~PrecompiledHeaderStore() = default;

  /// The records that precompiler.cpp keeps on each prefix, and the leases on them.
  virtual CacheStore& metadata() = 0;
  /// Whether other processes use it.
  virtual bool is_shared() const = 0;
  /// The folder to make a file in before it is put here.
  virtual fs::path staging_folder() const = 0;
  /// Takes the file at `path`, and drops those used longest ago until all fit.
  virtual void put(const Digest& name, const fs::path& path, std::uint64_t max_size) = 0;
  /// Null if it has gone. The file stays readable for as long as the result is held.
  virtual File open(const Digest& name) = 0;
};

/// A store for this process alone. Its files have no names, so they go with the process however
/// that ends.
std::unique_ptr<PrecompiledHeaderStore> make_private_header_store();
/// A store for processes that are forked from one parent. NVRTC refuses a header that any other
/// process made.
std::unique_ptr<PrecompiledHeaderStore> make_shared_header_store(const fs::path& folder);

}  // namespace kiln::detail
