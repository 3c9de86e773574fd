#pragma once

#include "python/convert.hpp"

namespace kiln::bindings {

/// A stream for the length of one call.
struct HeldStream {
  StreamRef ref;
  std::optional<Stream> own{};  ///< Set if it came as a kiln.Stream.
  nb::object owner{};           ///< Else the object that it came from, if there is one.

  /// The stream for longer.
  Stream keep() const;
};

/// From any object with `__cuda_stream__`.
HeldStream to_stream(nb::handle object);

/// Where work goes when no stream is given. Without a device, any `with` block of Kiln's decides.
HeldStream implied_stream(std::optional<int> device);

inline HeldStream given_or_implied(nb::handle stream) {
  return stream.is_none() ? implied_stream(std::nullopt) : to_stream(stream);
}

/// Begins and ends the `with` block of the object `key`.
void enter_stream(const Stream& stream, const void* key);
void leave_stream(const void* key);

inline bool is_default(StreamRef stream) { return as_integer(stream.handle()) <= 2; }

/// The first call initialises CUDA, without the GIL.
bool has_one_device();

}  // namespace kiln::bindings
