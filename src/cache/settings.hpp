#pragma once

#include <memory>

#include "cache/disk_store.hpp"

// The cache's defaults, from the environment. A bad value costs a warning, never a compile.
namespace kiln::detail {

bool is_cache_on();
std::uint64_t size_from_environment(const char* variable, std::uint64_t fallback);
/// Null if `options` or the environment want no disk.
std::shared_ptr<DiskStore> open_disk_store(const CacheOptions& options);
/// Null if `options` or the environment name no server.
std::shared_ptr<CacheStore> open_remote_store(const CacheOptions& options);
/// A store in the temporary folder, for the source files of debuggers when there is no disk cache.
std::shared_ptr<DiskStore> open_temporary_store();

}  // namespace kiln::detail
