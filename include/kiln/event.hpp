#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <chrono>

#include "kiln/detail/cuda_types.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/device.hpp"
#include "kiln/stream_ref.hpp"

namespace kiln {

struct EventOptions {
  bool timing = false;    ///< Needed for `operator-`. It makes recording and waiting dearer.
  bool blocking = false;  ///< Makes `synchronize` sleep and not spin.
};

using Milliseconds = std::chrono::duration<double, std::milli>;

namespace detail {
struct EventState;
}

/// A point in a stream's work. Copies share it.
class KILN_API Event {
 public:
  /// Marks all that `stream` has been given so far.
  explicit Event(StreamRef stream, EventOptions options = {});
  /// Counts as finished until it is recorded.
  explicit Event(Device device, EventOptions options = {});

  /// Moves the mark. The stream must be of the context that the event was made in.
  void record(StreamRef stream) const;
  /// Whether the marked work has finished.
  bool query() const;
  void synchronize() const;

  CUevent_st* handle() const noexcept;

  /// The device's time from `start` to this event. It waits for both.
  Milliseconds operator-(const Event& start) const;
  bool operator==(const Event&) const = default;

 private:
  friend detail::Access;

  detail::Shared<detail::EventState> state_;
};

}  // namespace kiln

#endif
