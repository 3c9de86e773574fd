#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/file.hpp"

namespace kiln::detail {

void close_on_exec(int descriptor);
/// Ends a socket's traffic, for every process that shares it.
void shut_down(int socket);

/// Called every few milliseconds of a wait, which it may end by throwing.
using Tick = std::function<void()>;

/// One end of a local connection that carries whole messages. It never raises SIGPIPE.
class Channel {
 public:
  explicit Channel(Descriptor socket) : socket_{std::move(socket)} {}
  /// Throws `Error`.
  static std::pair<Channel, Channel> make_pair();

  /// False if the other end has gone.
  bool send(std::string_view message, const Tick& tick = {}) const;
  /// Nothing if the other end has gone.
  std::optional<std::string> receive(const Tick& tick = {}) const;

  /// Passes two channels to the other process. It must not be mixed up with `send`.
  bool send_channels(const Channel& first, const Channel& second) const;
  std::optional<std::pair<Channel, Channel>> receive_channels() const;

  /// Makes the other end read an end of file, even if a forked child holds this end too.
  void stop_sending() const;
  int descriptor() const { return socket_.get(); }

 private:
  bool write(std::string_view bytes, const Tick& tick) const;
  bool read(std::string& bytes, std::size_t size, const Tick& tick) const;
  void wait_for(short event, const Tick& tick) const;

  Descriptor socket_;
};

}  // namespace kiln::detail
