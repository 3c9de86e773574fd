#pragma once

#include <cstddef>
#include <memory>
#include <set>
#include <shared_mutex>

#include "kiln/detail/memory.hpp"
#include "support/fork.hpp"
#include "toolkit/context.hpp"

// How a graph, Kiln's or anyone's, comes to own what Kiln's work in it uses.
namespace kiln::detail {

/// What one graph keeps alive.
class GraphHoldings {
 public:
  void keep(std::shared_ptr<void> owner);
  /// Keeps whatever of Kiln's `address` points into.
  void keep_pointee(const void* address);
  /// The same for each word of a value.
  void keep_pointees(const void* value, std::size_t size);

 private:
  Mutex mutex_;
  std::set<std::shared_ptr<void>, std::owner_less<>> owners_;
};

/// Those of the graph that `stream` is being captured into, or null if there is none.
std::shared_ptr<GraphHoldings> holdings_of(StreamRef stream);

/// Says that `owner` holds these bytes. `allocation` is that owner, if it is one.
void register_range(const void* address, std::size_t size, const std::shared_ptr<void>& owner,
                    Allocation* allocation = nullptr);
/// For the owner's destructor.
void forget_range(const void* address);

/// Held shared by a release that has seen its stream free of captures, so none of Kiln's begins.
std::shared_mutex& capture_gate();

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
  const std::shared_ptr<GraphHoldings>& holdings() const { return holdings_; }

 private:
  CUresult stop(CUgraph& graph) noexcept;

  CUstream stream_;
  Context context_;
  std::shared_ptr<void> owner_;
  cuuint64_t id_ = 0;
  bool open_ = false;
  std::shared_ptr<GraphHoldings> holdings_ = std::make_shared<GraphHoldings>();
};

}  // namespace kiln::detail
