#pragma once

#include <memory>
#include <optional>

#include "kiln/stream_ref.hpp"
#include "toolkit/context.hpp"

// What the runtime needs to know of a `StreamRef`: its context, its owner and its capture.
namespace kiln::detail {

/// The legacy and per-thread streams are the only ones that do not know their own context.
inline bool is_default(StreamRef stream) {
  return stream.handle() == CU_STREAM_LEGACY || stream.handle() == CU_STREAM_PER_THREAD;
}

/// Reaches the private members of `StreamRef`.
struct StreamAccess {
  /// Refers to a stream that Kiln has just created, and records its context to notice a reset.
  static StreamRef kiln_stream(CUstream handle, Device device) {
    StreamRef stream{handle, device.id()};
    stream.is_kiln_stream_ = true;
    stream.context_id_ = static_cast<std::uint16_t>(primary_context(device.id()).id);
    return stream;
  }

  /// The stream's primary context, if that is known without a call to the driver, or else null.
  /// Throws if the device has been reset since the stream was made.
  static const Context* primary_of(StreamRef stream) {
    if (stream.is_kiln_stream_) {
      const Context& context = primary_context(stream.device_);
      if (!was_made_in(stream, context)) [[unlikely]] {
        fail_after_reset("stream");
      }
      return &context;
    }
    return stream.is_default() && stream.device_ >= 0
               ? &primary_context(Device{stream.device_}.id())
               : nullptr;
  }

  /// Whether Kiln created `stream` in `primary`, since the device's last reset.
  static bool was_made_in(StreamRef stream, const Context& primary) {
    return stream.is_kiln_stream_ && static_cast<std::uint16_t>(primary.id) == stream.context_id_;
  }

  /// The device that `stream` was constructed with, or a negative number.
  static int given_device(StreamRef stream) { return stream.device_; }
};

/// Makes a context current for a query of a default stream; other streams need none. Throws if the
/// stream's device has been reset.
class StreamQueryScope {
 public:
  explicit StreamQueryScope(StreamRef stream) {
    const Context* const primary = StreamAccess::primary_of(stream);
    if (is_default(stream)) {
      scope_.emplace(primary != nullptr ? primary->handle : current_context());
    }
  }

 private:
  std::optional<ContextScope> scope_;
};

/// The context for `stream`'s events and memory. For a stream of a green context it is the primary
/// one, which takes the same events and memory, and lasts longer.
Context covering_context(StreamRef stream);

/// Whether work put on `stream` now would join or invalidate a capture. Work on the legacy stream
/// invalidates the capture of any blocking stream.
bool would_disturb_capture(StreamRef stream);

/// What keeps `stream` alive if it is a Kiln `Stream`, and else null.
std::shared_ptr<void> owner_of(StreamRef stream);

}  // namespace kiln::detail
