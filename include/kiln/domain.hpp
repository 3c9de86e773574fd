#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/buffer.hpp"
#include "kiln/detail/transport.hpp"
#include "kiln/stencil.hpp"

// One grid on the GPUs of several processes. <kiln/mpi.hpp> has the `Domain` that makes it; here is
// what needs no MPI.
//
// A call that is *collective* is made by all ranks, in the same order. If it fails on one, or they
// give it different numbers, it throws on all.
namespace kiln::detail {
struct DomainState;
struct DomainStep;

/// `BasicDomain::together`, for a rank that has no domain yet.
KILN_API void together(std::shared_ptr<Transport> transport, const std::function<void()>& work);
}  // namespace kiln::detail

namespace kiln::mpi {

struct DomainOptions {
  /// The count of blocks along each axis. Kiln chooses those that are 0, and by default all.
  Extents blocks{};
  /// Along each axis, the cells that local arrays have on both sides of their block, for kernels of
  /// your own. Stencils keep their halos apart, and need none here.
  Extents halo{};
  /// By default, the ranks of a node take its GPUs in turn.
  std::optional<Device> device{};
  /// Whether MPI is given device memory. By default, if it says that it takes that.
  std::optional<bool> sends_device_memory{};
  /// Axes of one block that are to wrap through MPI all the same, which shows its cost on one GPU.
  std::vector<std::size_t> loopback{};
};

/// The axes that an array has before those of the grid, and after them.
struct OtherAxes {
  Extents batch{};
  Extents components{};
};

struct RootOptions {
  int root = 0;                ///< The rank that has the whole field.
  std::size_t batch_axes = 0;  ///< The count of axes before those of the grid.
};

struct ExchangeOptions {
  std::vector<std::size_t> wrap{};  ///< The axes whose halo beyond the grid is filled too.
  std::size_t batch_axes = 0;       ///< The count of axes before those of the grid.
};

/// What one rank sends in each cycle of a loop.
struct Traffic {
  std::int64_t steps = 1;  ///< Of a cycle.
  std::size_t messages = 0;
  std::size_t bytes = 0;
};

/// A rank's share of a field, in C order. Copies share its memory.
template <class T>
class LocalArray : public ArrayView<T> {
 public:
  LocalArray(const Buffer<T>& memory, const Extents& extents)
      : ArrayView<T>{memory, extents}, buffer_{memory} {}

  const Buffer<T>& buffer() const noexcept { return buffer_; }

 private:
  Buffer<T> buffer_;
};

/// A stencil with its arguments, on a domain. It does what `kiln::BoundStencil` does on the whole
/// grid. Copies share it. It owns no array.
class KILN_API BoundStencil {
 public:
  /// These three are collective. They wait for `stream` at each exchange, and cannot be captured.
  void run(StreamRef stream) const;
  void iterate(StreamRef stream, std::int64_t steps, const Feed& feed = {},
               const LoopOptions& options = {}) const;
  std::int64_t iterate_until(StreamRef stream, std::int64_t steps, const Until& until,
                             const Feed& feed = {}, const LoopOptions& options = {}) const;

  /// All ranks must have set the same by their next step.
  void set(std::string_view scalar, double value) const;
  void set_first_step(std::int64_t step) const;

  /// A reduction's result over the whole grid, of the last step. All ranks have the same bits.
  double fetch(std::string_view reduction) const;

  /// The cells of the whole grid that a step updates.
  const Box& box() const noexcept;

  /// These three describe what `iterate` would do, and are collective too.
  LoopPlan plan(const Feed& feed = {}, const LoopOptions& options = {}) const;
  Traffic traffic(const Feed& feed = {}, const LoopOptions& options = {}) const;
  /// This rank's actions in one cycle, and their kernels, as text for people.
  std::string schedule(const Feed& feed = {}, const LoopOptions& options = {}) const;

 private:
  friend detail::Access;
  explicit BoundStencil(std::shared_ptr<detail::DomainStep> state) : state_{std::move(state)} {}

  detail::Shared<detail::DomainStep> state_;
};

/// The part of a `Domain` that needs no MPI header. Copies share it. It is for one thread at a
/// time.
class KILN_API BasicDomain {
 public:
  int rank() const noexcept;
  int ranks() const noexcept;
  Device device() const noexcept;
  bool sends_device_memory() const noexcept;

  /// Of the whole grid.
  const Extents& shape() const noexcept;
  /// The count of blocks along each axis. Ranks take them in C order.
  const Extents& blocks() const noexcept;
  /// This rank's cells of the whole grid.
  const Box& block() const noexcept;
  const Extents& halo() const noexcept;
  /// Of this rank's arrays: its block, with the halo on both sides.
  Extents local_shape(const OtherAxes& others = {}) const;

  /// A new array of zeros.
  template <class T>
  LocalArray<T> array(StreamRef stream, const OtherAxes& others = {}) const {
    const Extents extents = local_shape(others);
    const Buffer<T> memory{stream, ArrayView<T>{nullptr, extents}.size()};
    fill(stream, memory, T{});
    return {memory, extents};
  }

  /// Collective. Gives each rank its block of the root's field, which is on the host in C order.
  template <class T>
  void scatter(StreamRef stream, std::type_identity_t<std::span<const T> > whole,
               const ArrayView<T>& local, const RootOptions& options = {}) const {
    scatter_bytes(stream, std::as_bytes(whole), local, options);
  }

  /// Collective. Gives the root the whole field, in C order, and the other ranks nothing.
  template <class T>
  std::vector<std::remove_const_t<T> > gather(StreamRef stream, const ArrayView<T>& local,
                                              const RootOptions& options = {}) const {
    std::vector<std::remove_const_t<T> > whole;
    gather_bytes(stream, local, options, [&](const Extents& extents) {
      whole.resize(ArrayView<T>{nullptr, extents}.size());
      return whole.data();
    });
    return whole;
  }

  /// Collective. Fills an array's halo, corners too, from the ranks around. Beyond the grid it is
  /// left as it is, unless that axis wraps.
  void exchange(StreamRef stream, const AnyArrayView& local,
                const ExchangeOptions& options = {}) const;

  /// Collective. Fields take local arrays. Points, series and numbers are the same on all ranks,
  /// and they and the box are those of the whole grid.
  BoundStencil bind(const Stencil& stencil, const std::vector<StencilArgument>& arguments,
                    const BindOptions& options = {}) const;

  /// Collective. Calls `work`, and throws on all ranks if that throws on any. `work` itself must
  /// make no collective call.
  void together(const std::function<void()>& work) const;

 protected:
  BasicDomain(const std::shared_ptr<detail::Transport>& transport, const Extents& shape,
              const DomainOptions& options);

  void scatter_bytes(StreamRef stream, std::span<const std::byte> whole, const AnyArrayView& local,
                     const RootOptions& options) const;
  /// On the root, `allocate` gives the memory for a field of some shape.
  void gather_bytes(StreamRef stream, const AnyArrayView& local, const RootOptions& options,
                    const std::function<void*(const Extents&)>& allocate) const;

 private:
  detail::Shared<detail::DomainState> state_;
};

}  // namespace kiln::mpi

#endif
