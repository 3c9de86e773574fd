#include "kiln/stream.hpp"

#include <map>
#include <optional>

#include "runtime/streams.hpp"
#include "support/immortal.hpp"

namespace kiln {

using namespace detail;

namespace detail {

/// Finds the `Stream` that owns a handle, so that a `Buffer` given a `StreamRef` can keep it alive.
/// Of several entries for a handle, the first is the true owner.
struct StreamOwners {
  using Map = std::multimap<CUstream, std::weak_ptr<void>>;

  Mutex mutex;
  Map by_handle;
};

}  // namespace detail

namespace {

thread_local StreamScope* innermost = nullptr;

StreamRef create_stream(Device device, StreamOptions options) {
  const ContextScope scope{device.context()};
  const unsigned flags = options.blocking ? CU_STREAM_DEFAULT : CU_STREAM_NON_BLOCKING;
  CUstream handle = nullptr;
  check(driver().cuStreamCreateWithPriority(&handle, flags, options.priority), "create a stream");
  return StreamAccess::kiln_stream(handle, device);
}

}  // namespace

struct detail::StreamState {
  StreamState(Device device, StreamOptions options)
      : stream{create_stream(device, options)}, context{&primary_context(device.id())} {}
  StreamState(StreamRef foreign, std::shared_ptr<void> its_owner)
      : stream{foreign}, owner{std::move(its_owner)} {}

  StreamState(const StreamState&) = delete;
  StreamState& operator=(const StreamState&) = delete;

  ~StreamState() {
    if (entry) {
      const std::scoped_lock lock{owners.mutex};
      owners.by_handle.erase(*entry);
    }
    if (context != nullptr && context->is_alive()) {
      check_release(driver().cuStreamDestroy(stream.handle()), "destroy a stream");
    }
  }

  StreamRef stream;
  const Context* context = nullptr;  ///< Null for a foreign stream.
  std::shared_ptr<void> owner;
  StreamOwners& owners = immortal<StreamOwners>();
  std::optional<StreamOwners::Map::iterator> entry;
};

std::shared_ptr<void> detail::owner_of(StreamRef stream) {
  StreamOwners& owners = immortal<StreamOwners>();
  const std::scoped_lock lock{owners.mutex};
  for (auto [entry, end] = owners.by_handle.equal_range(stream.handle()); entry != end; ++entry) {
    if (auto owner = entry->second.lock()) {
      return owner;
    }
  }
  return nullptr;
}

Stream::Stream(Device device, StreamOptions options)
    : Stream{std::make_shared<StreamState>(device, options)} {}

Stream Stream::wrap(StreamRef stream, std::shared_ptr<void> owner) {
  return Stream{std::make_shared<StreamState>(stream, std::move(owner))};
}

Stream::Stream(const std::shared_ptr<StreamState>& state)
    : StreamRef{state->stream}, state_{state} {
  if (!detail::is_default(*this) && (state->context != nullptr || state->owner)) {
    const std::scoped_lock lock{state->owners.mutex};
    state->entry = state->owners.by_handle.emplace(handle(), state);
  }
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
