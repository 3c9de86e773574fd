#include "cache/redis_store.hpp"

#include <random>

#include "cache/redis_session.hpp"
#include "support/fail.hpp"
#include "support/fork.hpp"
#include "support/log.hpp"
#include "support/thread.hpp"

namespace kiln::detail {
namespace {

using Kind = RedisReply::Kind;

/// A lease on the server. Its session renews it, so it lapses soon after its holder dies, however
/// long the compile.
class RedisLease {
 public:
  RedisLease(std::shared_ptr<RedisSession> session, std::string key, std::string token)
      : session_{std::move(session)}, key_{std::move(key)}, token_{std::move(token)} {
    session_->keep_alive(key_, token_);
  }
  RedisLease(const RedisLease&) = delete;
  RedisLease& operator=(const RedisLease&) = delete;

  // A race between the two calls can at worst make one more node compile.
  ~RedisLease() {
    try {
      session_->keep_alive(key_, {});
      if (session_->call({"GET", key_}, Kind::text).text == token_) {
        session_->call({"DEL", key_}, Kind::number);
      }
    } catch (const std::exception& error) {
      log(LogLevel::debug, "a lease is left to lapse: {}", error.what());
    }
  }

 private:
  std::shared_ptr<RedisSession> session_;
  std::string key_;
  std::string token_;
};

class RedisStore final : public CacheStore {
 public:
  explicit RedisStore(RedisAddress address) : address_{std::move(address)} {}

  ~RedisStore() override {
    if (owner_ == process_id()) {
      session_->close();
    }
  }

  std::optional<std::string> load(const std::string& key) override {
    RedisReply reply = session()->call({"GET", name("code", key)}, Kind::text);
    if (reply.kind == Kind::nil) {
      return std::nullopt;
    }
    if (!address_.read_only && address_.expiry.count() > 0) {
      session()->post({"PEXPIRE", name("code", key), std::to_string(address_.expiry.count())});
    }
    return std::move(reply.text);
  }

  void store(const std::string& key, std::string_view value) override {
    if (address_.read_only) {
      return;
    }
    RedisCommand command{"SET", name("code", key), std::string{value}};
    if (address_.expiry.count() > 0) {
      command.insert(command.end(), {"PX", std::to_string(address_.expiry.count())});
    }
    session()->call(std::move(command), Kind::status);
  }

  std::optional<Lease> try_lease(const std::string& key) override {
    const std::string lease = name("lease", key);
    const auto time = redis_lease_time.count();
    std::random_device random;
    const std::string token = fmt::format("{:08x}{:08x}{:08x}", random(), random(), random());
    if (!address_.read_only &&
        session()
                ->call({"SET", lease, token, "NX", "PX", std::to_string(time)}, Kind::status)
                .kind == Kind::status) {
      return std::make_shared<RedisLease>(session(), lease, token);
    }
    // What would not lapse in time is no lease of Kiln's, and is not waited for.
    const std::int64_t left = session()->call({"PTTL", lease}, Kind::number).number;
    return left > 0 && left <= time ? std::nullopt : std::optional{Lease{}};
  }

 private:
  std::string name(std::string_view kind, const std::string& key) const {
    return fmt::format("{}:{}:{}", address_.prefix, kind, key);
  }

  /// A forked child must not speak on its parent's connection.
  std::shared_ptr<RedisSession> session() {
    const std::scoped_lock lock{mutex_};
    if (owner_ != process_id()) {
      session_ = std::make_shared<RedisSession>(address_);
      start_thread([session = session_] { session->serve(); });
      owner_ = process_id();
    }
    return session_;
  }

  const RedisAddress address_;
  Mutex mutex_;
  std::shared_ptr<RedisSession> session_;
  int owner_ = 0;
};

}  // namespace

std::shared_ptr<CacheStore> make_redis_store(std::string_view url) {
  if (!RedisConnection::is_available) {
    fail("a remote cache needs hiredis, which was not found when this Kiln was built");
  }
  return std::make_shared<RedisStore>(RedisAddress::parse(url));
}

}  // namespace kiln::detail
