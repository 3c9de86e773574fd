#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <shared_mutex>

#include "kiln/detail/memory.hpp"
#include "support/fork.hpp"
#include "toolkit/context.hpp"

// Stream capture. A graph that captures Kiln's work must keep alive the code and memory which that
// work uses, whether Kiln or another library began the capture.
namespace kiln::detail {

/// The code and memory that one graph keeps alive.
class GraphResources {
 public:
  void keep(std::shared_ptr<void> owner);
  /// Keeps the registered buffer or module that `address` points into, if there is one.
  void keep_pointee(const void* address);
  /// Calls `keep_pointee` on each 8-byte word of a value, as any might be a pointer.
  void keep_pointees(const void* value, std::size_t size);

 private:
  Mutex mutex_;
  std::set<std::shared_ptr<void>, std::owner_less<>> owners_;
};

/// The resources of the graph that `stream` is being captured into, or null outside a capture.
std::shared_ptr<GraphResources> graph_resources_of(StreamRef stream);

/// Records that `owner` holds these bytes, for `keep_pointee`. If the owner is an `Allocation`,
/// pass it as `allocation` too.
void register_range(const void* address, std::size_t size, const std::shared_ptr<void>& owner,
                    Allocation* allocation = nullptr);
/// Undoes `register_range`. The owner's destructor calls it.
void forget_range(const void* address);

/// Keeps Kiln from beginning a capture while memory is freed on a stream. A release holds it
/// shared, from its check for a capture until the free is enqueued.
std::shared_mutex& capture_mutex();

/// One capture of Kiln's own, from its beginning until it is ended or dropped.
class Capture {
 public:
  explicit Capture(StreamRef stream);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  /// The caller owns the graph.
  CUgraph end();

  const Context& context() const { return context_; }
  const std::shared_ptr<GraphResources>& resources() const { return resources_; }

 private:
  CUresult stop(CUgraph& graph) noexcept;

  CUstream stream_;
  Context context_;
  std::shared_ptr<void> owner_;
  cuuint64_t id_ = 0;
  bool open_ = false;
  std::shared_ptr<GraphResources> resources_ = std::make_shared<GraphResources>();
};

}  // namespace kiln::detail
