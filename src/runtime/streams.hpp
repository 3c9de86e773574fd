#pragma once

#include <memory>
#include <optional>

#include "kiln/stream_ref.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {

/// The legacy and per-thread streams are the only ones that do not know their own context.
inline bool is_default(StreamRef stream) {
  return stream.handle() == CU_STREAM_LEGACY || stream.handle() == CU_STREAM_PER_THREAD;
}

struct StreamAccess {
  static StreamRef of_kiln(CUstream handle, Device device) {
    StreamRef stream{handle, device.id()};
    stream.is_kilns_ = true;
    stream.context_id_ = static_cast<std::uint16_t>(primary_context(device.id()).id);
    return stream;
  }

  /// Null unless `stream` is known, without asking, to be of a primary context. Throws if its
  /// device has been reset since it was made.
  static const Context* primary_of(StreamRef stream) {
    if (stream.is_kilns_) {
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

  /// Whether `stream` is one of Kiln's, made in this life of `primary`.
  static bool was_made_in(StreamRef stream, const Context& primary) {
    return stream.is_kilns_ && static_cast<std::uint16_t>(primary.id) == stream.context_id_;
  }

  /// Negative if it was not given.
  static int given_device(StreamRef stream) { return stream.device_; }
};

/// For a question about a stream, which needs a current context only if it is a default one. Throws
/// if the stream's device has been reset.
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

/// The context that covers `stream`'s work. For a stream of a green context it is the primary one,
/// which takes the same events and memory, and lasts longer.
Context covering_context(StreamRef stream);

/// Whether work put on `stream` now would join or spoil a capture. The legacy stream spoils that of
/// any blocking stream.
bool is_held_by_capture(StreamRef stream);

/// What keeps `stream` alive if it is a Kiln `Stream`, and else null.
std::shared_ptr<void> owner_of(StreamRef stream);

}  // namespace kiln::detail
