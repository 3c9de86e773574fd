#pragma once

#include <memory>
#include <string_view>

#include "kiln/cache_store.hpp"

namespace kiln::detail {

/// A store on a Redis or Valkey server. It connects on first use. Throws `ArgumentError`.
std::shared_ptr<CacheStore> make_redis_store(std::string_view url);

}  // namespace kiln::detail
