#pragma once

#include <memory>
#include <string_view>

#include "kiln/cache_store.hpp"

namespace kiln::detail {

/// A Redis or Valkey server, which it first calls when it is used. Throws `ArgumentError`.
std::shared_ptr<CacheStore> make_redis_store(std::string_view url);

}  // namespace kiln::detail
