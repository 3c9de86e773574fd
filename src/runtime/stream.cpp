#include "kiln/stream.hpp"

#include <mutex>
#include <unordered_map>

#include "runtime/streams.hpp"
#include "support/immortal.hpp"

namespace kiln {

using namespace detail;

namespace {

/// Lets a `Buffer` find the owner behind a `StreamRef`.
struct Owners {
  std::mutex mutex;
  std::unordered_map<CUstream, std::weak_ptr<void>> by_handle;
};

thread_local StreamScope* innermost = nullptr;

}  // namespace

struct detail::StreamState {
  StreamState(Device owner, StreamOptions options) : device{owner.id()} {
    const ContextScope scope{owner.context()};
    const unsigned flags = options.blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
    check(api.cuStreamCreateWithPriority(&handle, flags, options.priority), "create a stream");
  }

  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;

  ~StreamState() {
    {
      const std::scoped_lock lock{owners.mutex};
      owners.by_handle.erase(handle);
    }
    check_release(api.cuStreamDestroy(handle), "destroy a stream");
  }

  const Driver& api = driver();
  Owners& owners = immortal<Owners>();
  CUstream handle = nullptr;
  int device;
};

std::shared_ptr<void> detail::owner_of(StreamRef stream) {
  Owners& owners = immortal<Owners>();
  const std::scoped_lock lock{owners.mutex};
  const auto found = owners.by_handle.find(stream.handle());
  return found != owners.by_handle.end() ? found->second.lock() : nullptr;
}

Stream::Stream(Device device, StreamOptions options)
    : Stream{std::make_shared<StreamState>(device, options)} {}

Stream::Stream(std::shared_ptr<StreamState> state)
    : StreamRef{state->handle, state->device, true}, state_{std::move(state)} {
  const std::scoped_lock lock{state_->owners.mutex};
  state_->owners.by_handle[handle()] = state_.owner();
}

StreamScope::StreamScope(StreamRef stream)
    : stream_{stream},
      device_{stream.device()},
      owner_{owner_of(stream)},
      outer_{std::exchange(innermost, this)} {}

// Coroutines and generators can end scopes out of order.
StreamScope::~StreamScope() {
  for (StreamScope** link = &innermost; *link != nullptr; link = &(*link)->outer_) {
    if (*link == this) {
      *link = outer_;
      return;
    }
  }
}

StreamRef current_stream(Device device) {
  for (const StreamScope* scope = innermost; scope != nullptr; scope = scope->outer_) {
    if (scope->device_ == device) {
      return scope->stream_;
    }
  }
  return StreamRef::legacy(device);
}

StreamRef current_stream() {
  return innermost != nullptr ? innermost->stream_ : StreamRef::legacy(Device::current());
}

}  // namespace kiln
