#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "kiln/detail/export.hpp"

namespace kiln {

/// Keeps bytes by key, for a `Cache`. A key is 32 hexadecimal digits.
///
/// Any thread may call it at any time. It may lose or damage what it holds, as the cache checks all
/// that it reads; and it may throw, which costs one warning and never fails a compile.
class KILN_API CacheStore {
 public:
  /// The right to make one key's value, held until the last copy is dropped. It may be null.
  using Lease = std::shared_ptr<void>;

  CacheStore() = default;
  CacheStore(const CacheStore&) = delete;
  CacheStore& operator=(const CacheStore&) = delete;
  virtual ~CacheStore() = default;

  virtual std::optional<std::string> load(const std::string& key) = 0;
  /// Replaces any value that `key` had.
  virtual void store(const std::string& key, std::string_view value) = 0;

  /// Nothing while someone else holds the lease. It must not block, and the lease of a holder who
  /// has died must lapse. By default everyone gets one, so that racers each compile.
  virtual std::optional<Lease> try_lease(const std::string& /*key*/) { return Lease{}; }
};

}  // namespace kiln

#endif
