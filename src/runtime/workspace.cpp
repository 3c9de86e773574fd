#include "runtime/workspace.hpp"

#include <algorithm>

#include "runtime/capture.hpp"
#include "runtime/device_memory.hpp"
#include "runtime/streams.hpp"

namespace kiln::detail {

Workspace::Workspace(StreamRef stream, std::size_t count)
    : device_{stream.device()}, memory_{stream, count} {
  if (covering_context(stream) == primary_context(device_.id())) {
    memory_.release_on(memory_stream(device_));
  } else {
    memory_.mark_exported();
  }
}

Workspace::~Workspace() {
  try {
    memory_stream(device_).wait(last_use_);
  } catch (...) {
    memory_.mark_exported();
  }
}

void Workspace::note_use(StreamRef stream) {
  if (const auto graph = graph_resources_of(stream)) {
    graph->keep_pointee(data());
    has_unseen_uses_ = true;
  } else if (covering_context(stream) == primary_context(device_.id())) {
    last_use_.record(stream);
    last_stream_ = stream.handle();
  } else {
    memory_.mark_exported();
    has_unseen_uses_ = true;
  }
}

bool Workspace::can_reuse_on(StreamRef stream) const {
  if (has_unseen_uses_ || last_stream_ != stream.handle() || stream.device() != device_ ||
      stream.is_capturing()) {
    return false;
  }
  stream.wait(last_use_);
  return true;
}

bool can_reuse_on(const std::deque<Workspace>& workspaces, StreamRef stream) {
  return std::ranges::all_of(workspaces,
                             [&](const Workspace& each) { return each.can_reuse_on(stream); });
}

std::size_t bytes_of(const std::deque<Workspace>& workspaces) {
  std::size_t bytes = 0;
  std::ranges::for_each(workspaces, [&](const Workspace& each) { bytes += each.bytes(); });
  return bytes;
}

}  // namespace kiln::detail
