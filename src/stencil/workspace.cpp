#include "stencil/workspace.hpp"

namespace kiln::detail {

Workspace::Workspace(StreamRef stream, std::size_t count, const Stream& home)
    : home_{home}, last_use_{stream.device()}, memory_{stream, count} {
  if (can_follow(stream)) {
    memory_.release_on(home_);
  } else {
    memory_.mark_exported();
  }
}

Workspace::~Workspace() {
  try {
    home_.wait(last_use_);
  } catch (...) {
    memory_.mark_exported();
  }
}

void Workspace::note_use(StreamRef stream) {
  if (can_follow(stream)) {
    last_use_.record(stream);
  } else {
    memory_.mark_exported();
  }
}

bool Workspace::can_follow(StreamRef stream) const {
  return stream.context() == home_.context() && !stream.is_capturing();
}

}  // namespace kiln::detail
