#pragma once

#include <memory>

#include "kiln/stream_ref.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {

/// The legacy and per-thread streams are the only ones that do not know their own context.
inline bool is_default(StreamRef stream) {
  return stream.handle() == CU_STREAM_LEGACY || stream.handle() == CU_STREAM_PER_THREAD;
}

struct StreamAccess {
  static StreamRef of_kiln(CUstream handle, Device device) { return {handle, device.id(), true}; }
  /// The device whose primary context `stream` is known to be of, or else -1.
  static int primary_device(StreamRef stream) { return stream.is_kilns_ ? stream.device_ : -1; }
};

/// What keeps `stream` alive if it is a Kiln `Stream`, and else null.
std::shared_ptr<void> owner_of(StreamRef stream);

}  // namespace kiln::detail
