#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <set>

#include "kiln/stream_ref.hpp"
#include "toolkit/driver.hpp"

// How a graph comes to own what its work uses, and how releases keep out of a capture's way.
namespace kiln::detail {

/// Something that captured work may use.
class Resource {
 public:
  Resource() = default;
  Resource(const Resource&) = delete;
  Resource& operator=(const Resource&) = delete;
  virtual ~Resource() = default;

  /// From now on, streams unknown may be using it when it is released.
  virtual void escape() noexcept {}
};

using KeptResources = std::set<std::shared_ptr<Resource>>;

/// Deletes `resource`, but not before Kiln's captures have ended, as a wait would spoil them.
void release(Resource* resource) noexcept;

template <class T, class... Arguments>
std::shared_ptr<T> make_resource(Arguments&&... arguments) {
  return {new T(std::forward<Arguments>(arguments)...), release};
}

/// Says that `owner` holds these bytes, until it is released.
void register_range(const void* address, std::size_t size, const std::shared_ptr<Resource>& owner);

extern std::atomic<int> open_captures;

/// Whether any stream is in a capture of Kiln's, which is all that a launch has time to ask.
inline bool any_capture() { return open_captures.load(std::memory_order_relaxed) > 0; }

/// If `stream` is in a capture of Kiln's, makes its graph keep `resource`, and says so.
bool keep(StreamRef stream, const std::shared_ptr<Resource>& resource);
/// The same for whatever the words of a value point into.
void keep_pointees(StreamRef stream, const void* value, std::size_t size);

/// One capture, from its beginning until it is ended or dropped.
class Capture {
 public:
  explicit Capture(StreamRef stream);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  /// The caller owns the graph.
  CUgraph end();

  CUcontext context() const { return context_; }
  const KeptResources& kept() const { return kept_; }

 private:
  CUresult stop(CUgraph& graph) noexcept;

  CUstream stream_;
  CUcontext context_;
  std::shared_ptr<void> owner_;
  cuuint64_t id_ = 0;
  bool open_ = false;
  KeptResources kept_;
};

/// Allows calls that someone else's capture would forbid on this thread, such as an allocation.
class RelaxedCaptureScope {
 public:
  RelaxedCaptureScope() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;
  ~RelaxedCaptureScope() { api_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& api_ = driver();
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
};

}  // namespace kiln::detail
