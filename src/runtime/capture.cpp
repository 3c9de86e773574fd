#include "runtime/capture.hpp"

#include <map>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "runtime/streams.hpp"
#include "support/bytes.hpp"
#include "support/immortal.hpp"
#include "support/log.hpp"

namespace kiln::detail {

std::atomic<int> open_captures{0};

namespace {

struct OwnedRange {
  std::uintptr_t end;
  std::weak_ptr<Resource> owner;
};

struct Registry {
  std::mutex mutex;
  std::map<std::uintptr_t, OwnedRange> ranges;
  std::multimap<const Resource*, std::uintptr_t> starts;
  std::map<cuuint64_t, KeptResources*> captures;
  std::vector<std::unique_ptr<Resource>> postponed;
  /// Held shared during a release, so that no capture begins in the middle of its wait.
  std::shared_mutex releasing;
};

Registry& registry() { return immortal<Registry>(); }

/// 0 unless the stream is capturing.
cuuint64_t capture_id(StreamRef stream) {
  if (stream.handle() == CU_STREAM_LEGACY) {
    return 0;
  }
  const ContextScope scope{stream.context()};
  CUstreamCaptureStatus status{};
  cuuint64_t id = 0;
  check(driver().cuStreamGetCaptureInfo(stream.handle(), &status, &id), "identify a capture");
  return status == CU_STREAM_CAPTURE_STATUS_ACTIVE ? id : 0;
}

std::shared_ptr<Resource> owner_at(std::uintptr_t address) {
  const std::scoped_lock lock{registry().mutex};
  const auto after = registry().ranges.upper_bound(address);
  const bool found = after != registry().ranges.begin() && address <= std::prev(after)->second.end;
  return found ? std::prev(after)->second.owner.lock() : nullptr;
}

void forget_ranges(const Resource* resource) {
  Registry& all = registry();
  const std::scoped_lock lock{all.mutex};
  const auto [first, last] = all.starts.equal_range(resource);
  for (auto start = first; start != last; ++start) {
    all.ranges.erase(start->second);
  }
  all.starts.erase(first, last);
}

/// Takes `resource` if a capture is open.
void postpone_if_capturing(std::unique_ptr<Resource>& resource) {
  const std::scoped_lock lock{registry().mutex};
  if (any_capture()) {
    resource->escape();  // Its stream may be gone by then.
    registry().postponed.push_back(std::move(resource));
  }
}

void close_capture(cuuint64_t id) {
  std::vector<std::unique_ptr<Resource>> due;
  {
    const std::scoped_lock lock{registry().mutex};
    registry().captures.erase(id);
    if (--open_captures == 0) {
      due.swap(registry().postponed);
    }
  }
  for (auto& resource : due) {
    release(resource.release());
  }
}

}  // namespace

void release(Resource* resource) noexcept {
  try {
    forget_ranges(resource);
    const std::shared_lock lock{registry().releasing};
    std::unique_ptr<Resource> owned{resource};
    postpone_if_capturing(owned);
  } catch (const std::exception& error) {
    log(LogLevel::warning, "cannot release memory or a module: {}", error.what());
  }
}

void register_range(const void* address, std::size_t size, const std::shared_ptr<Resource>& owner) {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  const std::scoped_lock lock{registry().mutex};
  if (registry().ranges.try_emplace(start, OwnedRange{start + size, owner}).second) {
    registry().starts.emplace(owner.get(), start);
  }
}

bool keep(StreamRef stream, const std::shared_ptr<Resource>& resource) {
  const cuuint64_t id = any_capture() ? capture_id(stream) : 0;
  const std::scoped_lock lock{registry().mutex};
  const auto capture = registry().captures.find(id);
  if (capture != registry().captures.end() && resource) {
    resource->escape();
    capture->second->insert(resource);
  }
  return capture != registry().captures.end();
}

void keep_pointees(StreamRef stream, const void* value, std::size_t size) {
  const std::string_view bytes{static_cast<const char*>(value), size};
  for (std::size_t at = 0; any_capture() && at + sizeof(void*) <= size; at += sizeof(void*)) {
    if (const auto owner = owner_at(read_at<std::uintptr_t>(bytes, at))) {
      keep(stream, owner);
    }
  }
}

Capture::Capture(StreamRef stream)
    : stream_{stream.handle()}, context_{stream.context()}, owner_{owner_of(stream)} {
  if (stream_ == CU_STREAM_LEGACY) {
    fail("the legacy default stream cannot be captured; use a Stream or the per-thread stream");
  }
  if (stream.is_capturing()) {
    fail("this stream is being captured already");
  }
  const ContextScope scope{context_};
  const std::scoped_lock no_releases{registry().releasing};
  // Relaxed, so that this capture forbids nothing to other threads and libraries.
  check(driver().cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_RELAXED), "begin a capture");
  id_ = capture_id(stream);
  const std::scoped_lock lock{registry().mutex};
  registry().captures[id_] = &kept_;
  ++open_captures;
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
  CUresult result = CUDA_ERROR_INVALID_CONTEXT;
  release_in(context_, "end a capture", [&](const Driver& api) {
    result = api.cuStreamEndCapture(stream_, &graph);
    return CUDA_SUCCESS;
  });
  open_ = false;
  close_capture(id_);
  return result;
}

}  // namespace kiln::detail
