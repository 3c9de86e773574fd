#include "runtime/workspace.hpp"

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
  if (const auto graph = holdings_of(stream)) {
    graph->keep_pointee(data());
  } else if (covering_context(stream) == primary_context(device_.id())) {
    last_use_.record(stream);
  } else {
    memory_.mark_exported();
  }
}

}  // namespace kiln::detail
