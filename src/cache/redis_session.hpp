#pragma once

#include <chrono>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <optional>

#include "cache/redis_connection.hpp"

namespace kiln::detail {

/// How long a lease outlives its holder.
inline constexpr std::chrono::milliseconds redis_lease_time = std::chrono::seconds{6};

/// Talks to one server from a thread of its own, so that nothing, not even a name look-up, holds a
/// caller for longer than the timeout. After a failure, calls fail at once until that thread finds
/// the server well again.
class RedisSession {
 public:
  explicit RedisSession(RedisAddress address) : address_{std::move(address)} {}

  /// The thread's work, until `close`.
  void serve();
  void close();

  /// Throws `Error` unless the reply is nil or of the `expected` kind.
  RedisReply call(RedisCommand command, RedisReply::Kind expected);
  /// Sends `command`, and does not wait for the reply.
  void post(RedisCommand command);

  /// Renews the lease in `key` for as long as it holds `token`, or until that is set empty.
  void keep_alive(const std::string& key, const std::string& token);

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Request {
    RedisCommand command;
    std::optional<RedisReply> reply{};
  };

  RedisReply exchange(const RedisCommand& command, Lock& lock);
  void renew_leases(Lock& lock);
  void try_again(Lock& lock);
  void give_up(std::string_view failure);
  /// What a reply may take without counting as late.
  Clock::duration grace(std::size_t bytes) const;

  const RedisAddress address_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::shared_ptr<RedisConnection> connection_;
  std::deque<std::shared_ptr<Request>> requests_;
  std::map<std::string, std::string> leases_;
  std::optional<Clock::time_point> deadline_;  ///< Of the exchange under way.
  Clock::duration lateness_{};                 ///< Late replies share one timeout between them.
  std::string failure_;                        ///< Empty while the server works.
  Clock::duration pause_ = std::chrono::seconds{1};
  bool is_closed_ = false;
};

}  // namespace kiln::detail
