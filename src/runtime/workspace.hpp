#pragma once

#include "kiln/buffer.hpp"
#include "kiln/event.hpp"

namespace kiln::detail {

/// Device memory that any stream may use, one at a time. Its release follows the last use without
/// holding up the host, even if that stream is gone by then, and a graph that uses it keeps it.
class Workspace {
 public:
  Workspace(StreamRef stream, std::size_t count);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  double* data() const { return memory_.data(); }
  /// Throws if its device has been reset.
  void require_usable() const { detail::require_usable(BufferAccess::allocation(memory_)); }
  /// Says that the work just put on `stream` uses it.
  void note_use(StreamRef stream);

 private:
  Device device_;
  Event last_use_{device_};
  Buffer<double> memory_;
};

}  // namespace kiln::detail
