#include "cache/redis_connection.hpp"

#include <algorithm>

#include "support/fail.hpp"
#include "support/socket.hpp"
#include "support/text.hpp"

#ifdef KILN_HAS_HIREDIS
#include <hiredis/hiredis.h>
#endif

namespace kiln::detail {

#ifdef KILN_HAS_HIREDIS

namespace {

using Kind = RedisReply::Kind;

/// The code that starts an error, if it is a known one. The rest may quote what was sent, such as
/// the password.
std::string code_of_error(std::string_view message) {
  constexpr std::string_view known =
      " NOAUTH WRONGPASS NOPERM READONLY OOM WRONGTYPE MISCONF LOADING BUSY DENIED MOVED ERR ";
  const std::string_view code = take_until(message, ' ');
  return std::string{contains(known, fmt::format(" {} ", code)) ? code : "an unknown error"};
}

RedisReply convert(const redisReply& reply) {
  switch (reply.type) {
    case REDIS_REPLY_NIL: return {Kind::nil};
    case REDIS_REPLY_STRING: return {Kind::text, {reply.str, reply.len}};
    case REDIS_REPLY_INTEGER: return {Kind::number, {}, reply.integer};
    case REDIS_REPLY_STATUS: return {Kind::status};
    case REDIS_REPLY_ERROR: return {Kind::error, code_of_error({reply.str, reply.len})};
    default: return {};
  }
}

}  // namespace

const bool RedisConnection::is_available = true;

RedisConnection::RedisConnection(const RedisAddress& address) : address_{address} {
  const auto milliseconds = 2 * address.timeout.count();  // The caller gives up first.
  const timeval timeout{milliseconds / 1000, milliseconds % 1000 * 1000};
  context_.reset(redisConnectWithTimeout(address.host.c_str(), address.port, timeout), redisFree);
  if (!context_ || context_->err != 0 || redisSetTimeout(context_.get(), timeout) != REDIS_OK) {
    fail<Error>("cannot be reached: {}", context_ ? std::string{context_->errstr} : "no memory");
  }
  context_->fd = Descriptor{context_->fd}.release();
  close_on_exec(context_->fd);
}

RedisReply RedisConnection::call(const RedisCommand& command) {
  std::vector<const char*> words = c_strings(command);
  std::vector<std::size_t> sizes(command.size());
  std::ranges::transform(command, sizes.begin(), &std::string::size);
  const std::unique_ptr<void, void (*)(void*)> reply{
      redisCommandArgv(context_.get(), static_cast<int>(words.size()), words.data(), sizes.data()),
      freeReplyObject};
  if (!reply) {
    throw Error{context_->err == REDIS_ERR_PROTOCOL ? "does not answer as Redis does"
                                                    : "dropped the connection"};
  }
  return convert(*static_cast<const redisReply*>(reply.get()));
}

void RedisConnection::interrupt() const { shut_down(context_->fd); }

#else

const bool RedisConnection::is_available = false;

RedisConnection::RedisConnection(const RedisAddress& address) : address_{address} {}

RedisReply RedisConnection::call(const RedisCommand& /*command*/) {
  throw Error{"cannot be reached without hiredis"};
}

void RedisConnection::interrupt() const {}

#endif

void RedisConnection::log_in() {
  const auto refuses = [&](const RedisCommand& command) {
    return call(command).kind != RedisReply::Kind::status;
  };
  if (!address_.user.empty() ? refuses({"AUTH", address_.user, address_.password})
                             : !address_.password.empty() && refuses({"AUTH", address_.password})) {
    throw Error{"refused the password"};
  }
  if (address_.database != 0 && refuses({"SELECT", std::to_string(address_.database)})) {
    fail<Error>("refused to select database {}", address_.database);
  }
}

}  // namespace kiln::detail
