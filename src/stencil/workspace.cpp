#include "stencil/workspace.hpp"

#include "runtime/capture.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

StreamRef outside_foreign_capture(StreamRef stream) {
  if (stream.is_capturing() && !keep(stream, nullptr)) {
    fail(
        "this stencil needs memory of its own, which it cannot allocate in another library's "
        "capture; bind it and run it once beforehand, and keep it for as long as the graph");
  }
  return stream;
}

}  // namespace

Workspace::Workspace(StreamRef stream, std::size_t count, const Stream& home)
    : home_{home}, last_use_{stream.device()}, memory_{outside_foreign_capture(stream), count} {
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
