#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "cache/redis_address.hpp"

struct redisContext;  // NOLINT(readability-identifier-naming)

namespace kiln::detail {

struct RedisReply {
  enum class Kind : std::uint8_t { nil, text, number, status, error, other };

  Kind kind = Kind::other;
  std::string text{};  ///< That of an error is safe to log.
  std::int64_t number = 0;
};

using RedisCommand = std::vector<std::string>;

/// One connection through hiredis. Its calls block, and throw `Error` if the connection is lost.
class RedisConnection {
 public:
  /// Whether this build has hiredis.
  static const bool is_available;

  explicit RedisConnection(const RedisAddress& address);

  /// Gives the password, and selects the database.
  void log_in();
  RedisReply call(const RedisCommand& command);
  /// Makes a call on another thread fail at once.
  void interrupt() const;

 private:
  const RedisAddress& address_;
  std::shared_ptr<redisContext> context_;
};

}  // namespace kiln::detail
