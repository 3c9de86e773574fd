#include "runtime/capture.hpp"

#include <bit>
#include <map>

#include "runtime/release_thread.hpp"
#include "runtime/streams.hpp"
#include "support/bytes.hpp"
#include "support/immortal.hpp"
#include "support/log.hpp"

namespace kiln::detail {
namespace {

struct OwnedRange {
  std::uintptr_t end;
  std::weak_ptr<void> owner;
  Allocation* allocation;
};

/// The process's registered ranges and graph resources. A driver callback takes `mutex`, so the
/// driver must not be called while it is held.
struct Registry {
  Mutex mutex;
  std::map<std::uintptr_t, OwnedRange> ranges;
  /// By capture id. Kiln's own captures are here until they end, and other libraries' for as long
  /// as their graphs last.
  std::map<cuuint64_t, std::shared_ptr<GraphResources>> resources;
  std::shared_mutex capture_mutex;
};

Registry& registry() { return immortal<Registry>(); }

struct ActiveCapture {
  cuuint64_t id = 0;
  CUgraph graph = nullptr;  ///< Null outside a capture.
};

ActiveCapture capture_on(StreamRef stream) {
  if (stream.handle() == CU_STREAM_LEGACY) {
    return {};
  }
  const StreamQueryScope scope{stream};
  CUstreamCaptureStatus status{};
  ActiveCapture capture;
  check(driver().cuStreamGetCaptureInfo(stream.handle(), &status, &capture.id, &capture.graph,
                                        nullptr, nullptr),
        "identify a capture");
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? capture : ActiveCapture{};
}

std::shared_ptr<GraphResources> take_resources(cuuint64_t id) {
  const std::scoped_lock lock{registry().mutex};
  auto entry = registry().resources.extract(id);
  return entry ? std::move(entry.mapped()) : nullptr;
}

/// Attaches a user object to another library's graph, which releases the resources once the graph,
/// its copies and their replays have all gone. A user object slows each replay, so Kiln's own
/// graphs hold their resources directly.
void tie_to_graph(const ActiveCapture& capture) {
  const auto release = [](void* id) {
    try {
      drop_on_release_thread(take_resources(std::bit_cast<cuuint64_t>(id)));
    } catch (const std::exception& error) {
      log(LogLevel::warning, "cannot release what a graph kept: {}", error.what());
    }
  };
  CUuserObject object = nullptr;
  if (driver().cuUserObjectCreate(&object, std::bit_cast<void*>(capture.id), release, 1,
                                  CU_USER_OBJECT_NO_DESTRUCTOR_SYNC) != CUDA_SUCCESS ||
      driver().cuGraphRetainUserObject(capture.graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE) !=
          CUDA_SUCCESS) {
    log(LogLevel::info, "a graph cannot own the code and memory that it uses, so they are kept");
  }
}

}  // namespace

void GraphResources::keep(std::shared_ptr<void> owner) {
  const std::scoped_lock lock{mutex_};
  owners_.insert(std::move(owner));
}

void GraphResources::keep_pointee(const void* address) {
  const auto at = std::bit_cast<std::uintptr_t>(address);
  std::unique_lock lock{registry().mutex};
  const auto after = registry().ranges.upper_bound(at);
  if (after == registry().ranges.begin() || at > std::prev(after)->second.end) {
    return;
  }
  const OwnedRange range = std::prev(after)->second;
  lock.unlock();
  if (auto owner = range.owner.lock()) {
    mark_exported(range.allocation);  // A replay may be on any stream.
    keep(std::move(owner));
  }
}

void GraphResources::keep_pointees(const void* value, std::size_t size) {
  const std::string_view bytes{static_cast<const char*>(value), size};
  for (std::size_t at = 0; at + sizeof(void*) <= size; at += sizeof(void*)) {
    keep_pointee(std::bit_cast<void*>(read_at<std::uintptr_t>(bytes, at)));
  }
}

std::shared_ptr<GraphResources> graph_resources_of(StreamRef stream) {
  const ActiveCapture capture = capture_on(stream);
  if (capture.graph == nullptr) {
    return nullptr;
  }
  std::unique_lock lock{registry().mutex};
  if (const auto known = registry().resources.find(capture.id);
      known != registry().resources.end()) {
    return known->second;
  }
  auto resources = registry().resources[capture.id] = std::make_shared<GraphResources>();
  lock.unlock();
  const ContextScope scope{stream.context()};
  tie_to_graph(capture);
  return resources;
}

void register_range(const void* address, std::size_t size, const std::shared_ptr<void>& owner,
                    Allocation* allocation) {
  const auto start = std::bit_cast<std::uintptr_t>(address);
  const std::scoped_lock lock{registry().mutex};
  registry().ranges.insert_or_assign(start, OwnedRange{start + size, owner, allocation});
}

void forget_range(const void* address) {
  const std::scoped_lock lock{registry().mutex};
  const auto found = registry().ranges.find(std::bit_cast<std::uintptr_t>(address));
  // After a reset, the address may have a new owner.
  if (found != registry().ranges.end() && found->second.owner.expired()) {
    registry().ranges.erase(found);
  }
}

std::shared_mutex& capture_mutex() { return registry().capture_mutex; }

Capture::Capture(StreamRef stream)
    : stream_{stream.handle()}, context_{Context::of(stream.context())}, owner_{owner_of(stream)} {
  if (stream_ == CU_STREAM_LEGACY) {
    fail("the legacy default stream cannot be captured; use a Stream or the per-thread stream");
  }
  if (stream.is_capturing()) {
    fail("this stream is being captured already");
  }
  const ContextScope scope{context_.handle};
  const std::scoped_lock no_releases{capture_mutex()};
  // Relaxed, so that this capture forbids nothing to other threads and libraries.
  check(driver().cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "begin a capture");
  id_ = capture_on(stream).id;
  const std::scoped_lock lock{registry().mutex};
  registry().resources[id_] = resources_;
  open_ = true;
}

Capture::~Capture() {
  if (open_) {
    CUgraph graph = nullptr;
    stop(graph);
    if (graph != nullptr) {
      release_in(context_, "discard a graph",
                 [&](const Driver& api) { return api.cuGraphDestroy(graph); });
    }
  }
}

CUgraph Capture::end() {
  CUgraph graph = nullptr;
  check(stop(graph), "finish a capture");
  return graph;
}

CUresult Capture::stop(CUgraph& graph) noexcept {
  CUresult result = CUDA_ERROR_CONTEXT_IS_DESTROYED;
  release_in(context_, "end a capture", [&](const Driver& api) {
    result = api.cuStreamEndCapture(stream_, &graph);
    return CUDA_SUCCESS;
  });
  open_ = false;
  take_resources(id_);
  return result;
}

}  // namespace kiln::detail
