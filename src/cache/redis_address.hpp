#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace kiln::detail {

/// redis://[[user:]password@]host[:port][/database][?option=value&…]
struct RedisAddress {
  std::string host;
  int port = 6379;
  int database = 0;
  std::string user;
  std::string password;
  std::string prefix = "kiln";
  std::chrono::milliseconds expiry = std::chrono::days{30};  ///< 0 for none.
  std::chrono::milliseconds timeout = std::chrono::seconds{2};
  bool read_only = false;

  /// Throws `ArgumentError`, which quotes no part of `url`: a slip can put the password anywhere.
  static RedisAddress parse(std::string_view url);

  /// The host and port.
  std::string server() const;
};

}  // namespace kiln::detail
