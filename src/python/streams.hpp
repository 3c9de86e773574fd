#pragma once

#include "python/convert.hpp"

// Reads any library's stream, and chooses one where a call names none.
namespace kiln::bindings {

/// A stream that is valid for the length of one call.
struct BorrowedStream {
  StreamRef ref;
  std::optional<Stream> own{};  ///< Set if it came as a kiln.Stream.
  nb::object owner{};           ///< Else the object that it came from, if there is one.

  /// A `Stream` that keeps the owner alive, for use after the call.
  Stream to_owned() const;
};

/// From any object with `__cuda_stream__`.
BorrowedStream to_stream(nb::handle object);

/// The stream for a call that names none: that of Kiln's innermost `with` block on `device`, or on
/// any device if none is given; else PyTorch's current one, else CuPy's, else the legacy stream.
BorrowedStream implied_stream(std::optional<int> device);

inline BorrowedStream given_or_implied(nb::handle stream) {
  return stream.is_none() ? implied_stream(std::nullopt) : to_stream(stream);
}

/// Begins and ends the `with` block of the object `key`.
void enter_stream(const Stream& stream, const void* key);
void leave_stream(const void* key);

inline bool is_default(StreamRef stream) { return as_integer(stream.handle()) <= 2; }

/// Whether the process sees exactly one device. The first call initialises CUDA, without the GIL.
bool has_one_device();

}  // namespace kiln::bindings
