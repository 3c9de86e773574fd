#include "cache/redis_session.hpp"

#include <algorithm>

#include "support/fail.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;
using Kind = RedisReply::Kind;

constexpr std::string_view too_slow = "is too slow to answer";

/// Runs `work` without the lock.
template <class Work>
auto unlocked(std::unique_lock<std::mutex>& lock, Work work) {
  lock.unlock();
  const auto relock = [](std::unique_lock<std::mutex>* held) { held->lock(); };
  const std::unique_ptr<std::unique_lock<std::mutex>, decltype(relock)> relocker{&lock};
  return work();
}

}  // namespace

RedisSession::Clock::duration RedisSession::grace(std::size_t bytes) const {
  return address_.timeout / 20 + std::chrono::microseconds{bytes / 10};
}

void RedisSession::serve() {
  Lock lock{mutex_};
  Clock::time_point renewal = Clock::now();
  while (!is_closed_) {
    try {
      if (!failure_.empty()) {
        try_again(lock);
      } else if (!leases_.empty() && Clock::now() >= renewal) {
        renewal = Clock::now() + redis_lease_time / 4;
        renew_leases(lock);
      } else if (!requests_.empty()) {
        const std::shared_ptr<Request> request = requests_.front();
        requests_.pop_front();
        request->reply = exchange(request->command, lock);
        changed_.notify_all();
      } else {
        changed_.wait_until(lock, leases_.empty() ? Clock::now() + 1h : renewal);
      }
    } catch (const std::exception& error) {
      give_up(error.what());
    }
  }
}

RedisReply RedisSession::exchange(const RedisCommand& command, Lock& lock) {
  const Clock::time_point start = Clock::now();
  deadline_ =
      start + grace(command.size() > 2 ? command[2].size() : 0) + address_.timeout - lateness_;
  changed_.notify_all();
  std::optional<RedisReply> reply;
  if (const auto connection = connection_) {
    try {
      reply = unlocked(lock, [&] { return connection->call(command); });
    } catch (const Error&) {  // Servers drop connections that have been idle.
      if (Clock::now() >= deadline_ || !failure_.empty() || is_closed_) {
        throw;
      }
    }
  }
  if (!reply) {
    const auto fresh = unlocked(lock, [&] { return std::make_shared<RedisConnection>(address_); });
    connection_ = fresh;
    reply = unlocked(lock, [&] { return fresh->log_in(), fresh->call(command); });
  }
  deadline_.reset();
  const std::size_t bytes = reply->text.size() + (command.size() > 2 ? command[2].size() : 0);
  const Clock::duration excess = Clock::now() - start - grace(bytes);
  lateness_ = excess > 0s ? lateness_ + excess : lateness_ - lateness_ / 16;
  return std::move(*reply);
}

void RedisSession::renew_leases(Lock& lock) {
  for (const auto& [key, token] : std::map{leases_}) {
    if (exchange({"GET", key}, lock).text == token) {
      exchange({"PEXPIRE", key, std::to_string(redis_lease_time.count())}, lock);
    }
  }
}

void RedisSession::try_again(Lock& lock) {
  pause_ = std::min<Clock::duration>(2 * pause_, 10min);
  if (changed_.wait_for(lock, pause_, [&] { return is_closed_; })) {
    return;
  }
  connection_.reset();
  const RedisCommand probe{"GET", address_.prefix + ":probe"};
  exchange(probe, lock);
  const Clock::time_point start = Clock::now();
  if (exchange(probe, lock).kind == Kind::nil && Clock::now() - start < grace(0)) {
    failure_.clear();
    lateness_ = address_.timeout * 7 / 8;  // So another failure costs little time.
  }
}

void RedisSession::give_up(std::string_view failure) {
  if (failure_.empty()) {
    failure_ = fmt::format("the server {} {}", address_.server(), failure);
  }
  if (connection_) {
    connection_->interrupt();
  }
  deadline_.reset();
  requests_.clear();
  changed_.notify_all();
}

void RedisSession::close() {
  const Lock lock{mutex_};
  is_closed_ = true;
  give_up("is no longer used");
}

RedisReply RedisSession::call(RedisCommand command, Kind expected) {
  const auto request = std::make_shared<Request>(Request{std::move(command)});
  Lock lock{mutex_};
  if (failure_.empty()) {
    requests_.push_back(request);
    changed_.notify_all();
  }
  while (!request->reply) {
    if (deadline_ && Clock::now() >= *deadline_ && failure_.empty()) {
      give_up(too_slow);
    }
    if (!failure_.empty()) {
      throw Error{failure_};
    }
    changed_.wait_until(lock, deadline_.value_or(Clock::now() + 1h));
  }
  RedisReply& reply = *request->reply;
  if (reply.kind == Kind::error) {
    fail<Error>("the server {} answered {} with {}", address_.server(), request->command.front(),
                reply.text);
  }
  if (reply.kind != expected && reply.kind != Kind::nil) {
    give_up("does not answer as Redis does");
    throw Error{failure_};
  }
  return std::move(reply);
}

void RedisSession::post(RedisCommand command) {
  const Lock lock{mutex_};
  if (failure_.empty()) {
    requests_.push_back(std::make_shared<Request>(Request{std::move(command)}));
    changed_.notify_all();
  }
}

void RedisSession::keep_alive(const std::string& key, const std::string& token) {
  const Lock lock{mutex_};
  if (token.empty()) {
    leases_.erase(key);
  } else {
    leases_[key] = token;
    changed_.notify_all();
  }
}

}  // namespace kiln::detail
