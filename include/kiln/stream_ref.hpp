#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>

#include "kiln/detail/cuda_types.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/device.hpp"

namespace kiln {

class Event;
class StreamRef;

namespace detail {

struct StreamAccess;

template <class T>
concept StreamHandle = std::same_as<std::remove_cvref_t<T>, CUstream_st*>;

void native_stream() = delete;  // Leaves the search to argument-dependent lookup.

template <class Source>
auto stream_handle(const Source& source) {
  if constexpr (StreamHandle<Source>) {
    return source;
  } else if constexpr (requires {
                         { native_stream(source) } -> StreamHandle;
                       }) {
    return native_stream(source);
  } else if constexpr (requires {
                         { source.get() } -> StreamHandle;
                       }) {
    return source.get();
  } else if constexpr (requires {
                         { source.value() } -> StreamHandle;
                       }) {
    return source.value();
  } else if constexpr (requires {
                         { source.stream() } -> StreamHandle;
                       }) {
    return source.stream();
  }
}

}  // namespace detail

/// A `cudaStream_t`, or a type that gives one from `get()` (`cuda::stream_ref`), `value()` (RMM) or
/// `stream()` (PyTorch). Any other joins through `cudaStream_t native_stream(const T&)` in its own
/// namespace.
template <class T>
concept StreamLike = requires(const T& source) {
  { detail::stream_handle(source) } -> detail::StreamHandle;
};

/// A stream that someone else owns. Cheap to copy; the owner must outlive it.
///
/// The stream decides the context of all that is put on it. A handle that is null at run time
/// means the legacy default stream, and takes the thread's current context unless its source has a
/// `device_index()`.
class KILN_API StreamRef {
 public:
  template <StreamLike Source>
  StreamRef(const Source& source) : StreamRef{detail::stream_handle(source), device_of(source)} {}
  StreamRef(std::nullptr_t) = delete;  // Libraries disagree on what a null stream means.

  /// The default stream that waits for all blocking streams, in the primary context of `device`.
  static StreamRef legacy(Device device) noexcept;
  /// The default stream of whichever thread uses it, in the primary context of `device`.
  static StreamRef per_thread(Device device) noexcept;

  /// The `cudaStream_t`. Never null.
  CUstream_st* handle() const noexcept { return handle_; }
  Device device() const;
  CUctx_st* context() const;
  /// Lower numbers run first.
  int priority() const;
  /// Whether it synchronises with the legacy default stream.
  bool is_blocking() const;
  bool is_capturing() const;

  /// Whether all work so far has finished.
  bool query() const;
  void synchronize() const;
  /// Makes later work on this stream wait for `event`, without blocking the host.
  void wait(const Event& event) const;
  /// The same for all that `other` has been given so far.
  void wait(StreamRef other) const;

  /// Default streams are equal if they are of the same kind and were given the same device.
  friend bool operator==(StreamRef left, StreamRef right) noexcept {
    return left.handle_ == right.handle_ && (!left.is_default() || left.device_ == right.device_);
  }

 protected:
  StreamRef(CUstream_st* handle, int device) noexcept
      : handle_{handle != nullptr ? handle : legacy_handle()}, device_{device} {}

 private:
  friend detail::StreamAccess;

  template <class Source>
  static int device_of(const Source& source) {
    if constexpr (requires { static_cast<int>(source.device_index()); }) {
      return static_cast<int>(source.device_index());
    } else {
      return -1;
    }
  }

  static CUstream_st* legacy_handle() noexcept { return reinterpret_cast<CUstream_st*>(1); }
  bool is_default() const noexcept { return reinterpret_cast<std::size_t>(handle_) <= 2; }

  CUstream_st* handle_;
  int device_;  // Negative if it was not given.
  bool is_kiln_stream_ = false;
  std::uint16_t context_id_ = 0;  // Of a stream of Kiln's: enough of it to notice a reset.
};

}  // namespace kiln

template <>
struct std::hash<kiln::StreamRef> {
  std::size_t operator()(kiln::StreamRef stream) const noexcept {
    return std::hash<void*>{}(stream.handle());
  }
};

#endif
