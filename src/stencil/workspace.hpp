#pragma once

#include "kiln/buffer.hpp"
#include "kiln/event.hpp"
#include "kiln/stream.hpp"

namespace kiln::detail {

/// Device memory that any stream may use, one at a time. Its release follows the last use without
/// holding up the host, even if that stream is gone by then.
class Workspace {
 public:
  /// `home` is a stream of the same device that does nothing but release workspaces.
  Workspace(StreamRef stream, std::size_t count, const Stream& home);
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  double* data() const { return memory_.data(); }
  /// Says that the work just put on `stream` uses it.
  void note_use(StreamRef stream);

 private:
  bool can_follow(StreamRef stream) const;

  Stream home_;
  Event last_use_;
  Buffer<double> memory_;
};

}  // namespace kiln::detail
