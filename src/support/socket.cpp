#include "support/socket.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "support/bytes.hpp"

namespace kiln::detail {
namespace {

constexpr int tick_milliseconds = 20;

bool would_block() { return errno == EAGAIN || errno == EINTR; }

/// A message of one byte, whose ancillary data carries two descriptors.
struct DescriptorMessage {
  using Descriptors = std::array<int, 2>;

  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(Descriptors))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

}  // namespace

void close_on_exec(int descriptor) { ::fcntl(descriptor, F_SETFD, FD_CLOEXEC); }

void shut_down(int socket) { ::shutdown(socket, SHUT_RDWR); }

std::pair<Channel, Channel> Channel::make_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail<Error>("cannot open a socket: {}", std::generic_category().message(errno));
  }
  return {Channel{Descriptor{ends[0]}}, Channel{Descriptor{ends[1]}}};
}

void Channel::wait_for(short event, const Tick& tick) const {
  pollfd waiter{descriptor(), event, 0};
  while (::poll(&waiter, 1, tick ? tick_milliseconds : -1) <= 0) {
    if (tick) {
      tick();
    }
  }
}

bool Channel::write(std::string_view bytes, const Tick& tick) const {
  while (!bytes.empty()) {
    const ssize_t count =
        ::send(descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(count));
    } else if (would_block()) {
      wait_for(POLLOUT, tick);
    } else {
      return false;
    }
  }
  return true;
}

// The buffer grows with what arrives, so a size that is rubbish allocates nothing.
bool Channel::read(std::string& bytes, std::size_t size, const Tick& tick) const {
  bytes.clear();
  for (std::size_t done = 0; done < size;) {
    bytes.resize(std::min(size, std::max<std::size_t>(2 * done, 1 << 16)));
    const ssize_t count = ::recv(descriptor(), &bytes[done], bytes.size() - done, MSG_DONTWAIT);
    if (count > 0) {
      done += static_cast<std::size_t>(count);
    } else if (count < 0 && would_block()) {
      wait_for(POLLIN, tick);
    } else {
      return false;
    }
  }
  return true;
}

bool Channel::send(std::string_view message, const Tick& tick) const {
  return write(ByteWriter{}.put_string(message).bytes(), tick);
}

std::optional<std::string> Channel::receive(const Tick& tick) const {
  std::string bytes;
  const bool whole =
      read(bytes, sizeof(std::uint64_t), tick) && read(bytes, ByteReader{bytes}.get_size(), tick);
  return whole ? std::optional{std::move(bytes)} : std::nullopt;
}

bool Channel::send_channels(const Channel& first, const Channel& second) const {
  const DescriptorMessage::Descriptors descriptors{first.descriptor(), second.descriptor()};
  DescriptorMessage carrier;
  cmsghdr* const header = CMSG_FIRSTHDR(&carrier.message);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  header->cmsg_len = CMSG_LEN(sizeof descriptors);
  std::memcpy(CMSG_DATA(header), descriptors.data(), sizeof descriptors);
  return ::sendmsg(descriptor(), &carrier.message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
}

std::optional<std::pair<Channel, Channel>> Channel::receive_channels() const {
  DescriptorMessage::Descriptors descriptors{};
  DescriptorMessage carrier;
  const bool arrived = ::recvmsg(descriptor(), &carrier.message, MSG_CMSG_CLOEXEC) == 1;
  const cmsghdr* const header = CMSG_FIRSTHDR(&carrier.message);
  if (!arrived || header == nullptr || header->cmsg_len != CMSG_LEN(sizeof descriptors)) {
    return std::nullopt;
  }
  std::memcpy(descriptors.data(), CMSG_DATA(header), sizeof descriptors);
  return std::pair{Channel{Descriptor{descriptors[0]}}, Channel{Descriptor{descriptors[1]}}};
}

void Channel::stop_sending() const { ::shutdown(descriptor(), SHUT_WR); }

}  // namespace kiln::detail
