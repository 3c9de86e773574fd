#pragma once

#include <deque>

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
  std::size_t bytes() const { return memory_.size() * sizeof(double); }
  /// Throws if the device has been reset.
  void require_usable() const { detail::require_usable(BufferAccess::allocation(memory_)); }
  /// Records that the work just put on `stream` uses this memory.
  void note_use(StreamRef stream);
  /// Whether new work on `stream` may reuse the memory: `stream` was the last to use it, and no
  /// graph has. If so, `stream` is made to wait for that use, as its handle may by now be another
  /// stream's.
  bool can_reuse_on(StreamRef stream) const;

 private:
  Device device_;
  Event last_use_{device_};
  Buffer<double> memory_;
  const void* last_stream_ = nullptr;
  bool has_unseen_uses_ = false;  ///< Uses that `last_use_` does not cover.
};

/// `Workspace::can_reuse_on` and `Workspace::bytes`, over several workspaces.
bool can_reuse_on(const std::deque<Workspace>& workspaces, StreamRef stream);
std::size_t bytes_of(const std::deque<Workspace>& workspaces);

}  // namespace kiln::detail
