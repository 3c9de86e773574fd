#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <functional>
#include <memory>

#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/device.hpp"
#include "kiln/stream_ref.hpp"

namespace kiln {

struct StreamOptions {
  /// Lower numbers run first. One beyond the device's range counts as the nearest within it.
  int priority = 0;
  /// Whether it synchronises with the legacy default stream.
  bool blocking = false;
};

namespace detail {
struct StreamState;
}

/// A stream in a device's primary context. Copies share it, and the last one destroys it; work that
/// it was given still finishes.
class KILN_API Stream : public StreamRef {
 public:
  explicit Stream(Device device = Device::current(), StreamOptions options = {});

  /// Someone else's stream, which is never destroyed here. The last copy of the result, and of any
  /// `Buffer` on that stream, drops `owner`.
  static Stream wrap(StreamRef stream, std::shared_ptr<void> owner);

 private:
  explicit Stream(const std::shared_ptr<detail::StreamState>& state);

  detail::Shared<detail::StreamState> state_;
};

/// Makes a stream this thread's current one for as long as it lives, and keeps a `Stream` alive.
/// It must end on the thread that made it.
class KILN_API StreamScope {
 public:
  explicit StreamScope(StreamRef stream);
  StreamScope(const StreamScope&) = delete;
  StreamScope& operator=(const StreamScope&) = delete;
  ~StreamScope();

 private:
  friend KILN_API StreamRef current_stream();
  friend KILN_API StreamRef current_stream(Device device);

  StreamRef stream_;
  Device device_;
  std::shared_ptr<void> owner_;
  StreamScope* outer_;
};

/// The stream of this thread's innermost `StreamScope` on `device`, or else its legacy stream.
KILN_API StreamRef current_stream(Device device);
/// That of the innermost one on any device, or else the current device's legacy stream.
KILN_API StreamRef current_stream();

}  // namespace kiln

template <>
struct std::hash<kiln::Stream> : std::hash<kiln::StreamRef> {};

#endif
