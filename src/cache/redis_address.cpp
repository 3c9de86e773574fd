#include "cache/redis_address.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

[[noreturn]] void fail_as(std::string_view why_not) {
  fail(
      "the remote cache's address {}; write it as redis://[[user:]password@]host[:port][/database]"
      "[?option=value&...]",
      why_not);
}

std::string decode_escapes(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const std::string digits{text.substr(1, 2)};
    const bool is_escape = text.front() == '%' && digits.size() == 2 &&
                           digits.find_first_not_of("0123456789abcdefABCDEF") == std::string::npos;
    plain += is_escape ? static_cast<char>(std::stoi(digits, nullptr, 16)) : text.front();
    text.remove_prefix(is_escape ? 3 : 1);
  }
  return plain;
}

std::chrono::milliseconds parse_duration(const std::string& text) {
  constexpr auto units = std::to_array<std::pair<std::string_view, double>>(
      {{"ms", 1}, {"", 1e3}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}});
  double count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  for (const auto& [name, length] : units) {
    if (error == std::errc{} && name == end && count >= 0 && count * length < 1e12) {
      return std::chrono::milliseconds{static_cast<std::int64_t>(std::ceil(count * length))};
    }
  }
  fail_as("has a time that is not like 500ms, 2s, 10m, 12h or 30d");
}

bool parse_switch(std::string_view text) {
  const bool off = text == "0" || text == "false" || text == "no" || text == "off";
  if (!off && !text.empty() && text != "1" && text != "true" && text != "yes" && text != "on") {
    fail_as("has a read_only that is neither true nor false");
  }
  return !off;
}

void read_options(std::string_view options, RedisAddress& address) {
  while (!options.empty()) {
    std::string_view option = take_until(options, '&');
    const std::string_view name = take_until(option, '=');
    const std::string value = decode_escapes(option);
    if (name == "expiry") {
      address.expiry = parse_duration(value);
    } else if (name == "timeout") {
      address.timeout = parse_duration(value);
    } else if (name == "read_only") {
      address.read_only = parse_switch(value);
    } else if (name == "prefix") {
      address.prefix = value;
    } else {
      fail_as("has an option other than expiry, timeout, read_only and prefix");
    }
  }
  if (address.timeout.count() == 0) {
    fail_as("has a timeout of 0");
  }
}

void read_server(std::string_view server, RedisAddress& address) {
  const bool is_bracketed = consume(server, "[");
  address.host = take_until(server, is_bracketed ? ']' : ':');
  if (is_bracketed) {
    consume(server, ":");
  }
  address.port = server.empty() ? address.port : parse_integer<int>(server).value_or(0);
  if (address.host.empty() || std::ranges::any_of(address.host, is_space)) {
    fail_as("has no host");
  }
  if (address.port < 1 || address.port > 65535) {
    fail_as("has a port that is not 1 to 65535");
  }
}

}  // namespace

RedisAddress RedisAddress::parse(std::string_view url) {
  url = trim(url);
  if (url.starts_with("rediss://") || url.starts_with("valkeys://")) {
    fail_as("asks for TLS, which Kiln lacks: use a tunnel");
  }
  if (!consume(url, "redis://") && !consume(url, "valkey://")) {
    fail_as("begins with neither redis:// nor valkey://");
  }
  RedisAddress address;
  if (const std::size_t at = url.rfind('@'); at != std::string_view::npos) {
    std::string_view secret = url.substr(0, at);
    address.user = contains(secret, ":") ? decode_escapes(take_until(secret, ':')) : "";
    address.password = decode_escapes(secret);
    url.remove_prefix(at + 1);
  }
  std::string_view path = take_until(url, '?');
  read_server(take_until(path, '/'), address);
  address.database = path.empty() ? 0 : parse_integer<int>(path).value_or(-1);
  if (address.database < 0) {
    fail_as("has a database that is not a number");
  }
  read_options(url, address);
  return address;
}

std::string RedisAddress::server() const {
  return contains(host, ":") ? fmt::format("[{}]:{}", host, port)
                             : fmt::format("{}:{}", host, port);
}

}  // namespace kiln::detail
