#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kiln/array_view.hpp"
#include "kiln/cache.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/launch_config.hpp"
#include "kiln/stream_ref.hpp"
#include "kiln/tune.hpp"

namespace kiln {

/// What lies beyond an array's edge. All but `ghost` and `odd` mean what they do in SciPy.
enum class Boundary : std::uint8_t {
  ghost,     ///< Nothing: only cells whose neighbours all exist are written.
  reflect,   ///< c b a | a b c
  mirror,    ///< d c b | a b c
  nearest,   ///< a a a | a b c
  wrap,      ///< x y z | a b c
  constant,  ///< k k k | a b c
  odd,       ///< -c -b -a | a b c
};

KILN_API std::string_view to_string(Boundary boundary) noexcept;

struct AxisBoundary {
  Boundary low = Boundary::ghost;
  Boundary high = low;
  double low_value = 0;  ///< For `Boundary::constant`.
  double high_value = low_value;

  bool operator==(const AxisBoundary&) const = default;
};

struct StencilOptions {
  std::string name{};  ///< The file name in messages.
  Boundary boundary = Boundary::ghost;
  double boundary_value = 0;  ///< For `Boundary::constant`.
  /// One for each axis, in place of the two above.
  std::vector<AxisBoundary> axes{};
  bool fast_math = false;
  bool line_info = false;
  std::optional<Cache> cache{};  ///< By default `default_cache()`.
  /// Rules of their own for some fields and temporaries: one for all axes, or one for each.
  std::map<std::string, std::vector<AxisBoundary> > boundaries{};
  /// `type_of<double>()` asks for arithmetic in double, though no written field is made of doubles.
  std::optional<Type> arithmetic{};
};

/// The cells from `begin` up to, and not including, `end`.
struct Box {
  Extents begin{};
  Extents end{};

  bool operator==(const Box&) const = default;
};

/// How a sweep is cut up. Here x is the axis of the least stride, and z that of the greatest.
struct Tiling {
  /// For each thread. Along x it is 1, or up to what 16 bytes hold if the arrays allow. With 32 or
  /// more along z, and one thread there, a sweep marches through at most so many planes.
  Dim3 cells{};
  Dim3 threads{};      ///< For each block: 32 to 1024 in all, in whole warps.
  int min_blocks = 1;  ///< To fit on a multiprocessor at once, which caps the registers.

  bool operator==(const Tiling&) const = default;
};

/// What each state field becomes after a step, all at once: `{{"previous", "u"}, {"u", "next"}}`.
using Feed = std::map<std::string, std::string>;

/// How a time loop takes its steps. Later releases may add more.
enum class LoopMethod : std::uint8_t {
  sweeps,    ///< One launch a step, or as many as its stages need.
  graph,     ///< The same sweeps, replayed from a graph.
  fused,     ///< Stages and steps share a launch, which marches along the slowest axis.
  resident,  ///< The same on tiles that stay in registers. For one or two axes.
};

struct LoopPlan {
  LoopMethod method = LoopMethod::sweeps;
  /// The depth and the tiling are for `fused` and `resident` alone.
  int depth = 1;    ///< The steps that one launch takes.
  Tiling tiling{};  ///< It has no axis z.

  bool operator==(const LoopPlan&) const = default;
};

KILN_API std::string_view to_string(LoopMethod method) noexcept;
KILN_API std::string to_string(const LoopPlan& plan);

/// Where a temporary that is read at offsets is kept.
enum class Placement : std::uint8_t {
  recomputed,  ///< Nowhere: each cell works out the neighbours that it needs.
  on_chip,     ///< In the registers and shared memory of a `fused` or `resident` kernel.
  stored,      ///< In a scratch array.
};

KILN_API std::string_view to_string(Placement placement) noexcept;

struct BindOptions {
  /// The cells to update; the rest are untouched. With a box, fields may differ in shape.
  std::optional<Box> box{};
  std::optional<Tiling> tiling{};  ///< Of sweeps. By default the planner's.
  std::optional<LoopPlan> plan{};  ///< Of `run`, with a depth of 1. By default the planner's.
  /// For any of `Stencil::intermediates()`, in `run` and in loops. The planner places the rest.
  std::map<std::string, Placement> placements{};
  /// Scratch arrays are taken from these, which must be laid out like the first field that is
  /// written, and then allocated if that is allowed.
  std::vector<AnyArrayView> spares{};
  bool allocate = true;
  std::int64_t first_step = 0;  ///< What `step()` gives in `run`, and in a loop's first step.
};

struct LoopOptions {
  std::optional<LoopPlan> plan{};  ///< By default the tuned one, or else the planner's.
  /// Fusing needs two arrays for each state field, and stages may need scratch arrays. It takes
  /// these, which must be laid out like the state, or else those of `bind`, and then allocates if
  /// both options allow it.
  std::vector<AnyArrayView> spares{};
  bool allocate = true;
  std::optional<std::int64_t> first_step{};  ///< By default that of the `BoundStencil`.
};

/// When a loop is to stop early: once each of these reductions is below its bound.
struct Until {
  std::map<std::string, double> below;
  std::int64_t every = 100;  ///< The steps between two checks, each of which waits for the device.
};

/// An array for a field, a series or a set of points; a number for a scalar, or an array of one;
/// and for a reduction an array of one `double`.
struct StencilArgument {
  std::string name;
  std::variant<double, AnyArrayView> value;

  StencilArgument(std::string key, AnyArrayView array)
      : name{std::move(key)}, value{std::move(array)} {}
  template <class Number>
    requires std::is_arithmetic_v<Number>
  StencilArgument(std::string key, Number number)
      : name{std::move(key)}, value{static_cast<double>(number)} {}
};

namespace detail {
struct StencilState;
struct BoundState;
}  // namespace detail

/// A stencil with its arguments, checked and planned. Copies share it. It owns no array.
class KILN_API BoundStencil {
 public:
  /// Puts one step on `stream`. The first for a device compiles, or finds the code in the cache.
  /// Steps of one `BoundStencil` that has reductions, points or scratch arrays must not overlap in
  /// time.
  void run(StreamRef stream) const;

  /// Takes `steps` steps, as fast as it can. The state is then in the arrays that held it, and
  /// those that fed it hold anything. Fields that are updated in place need no feed.
  /// Reductions are those of the last step. `TimeLoop` can do more.
  void iterate(StreamRef stream, std::int64_t steps, const Feed& feed = {},
               const LoopOptions& options = {}) const;

  /// Iterates until `until` holds, for at most `steps` steps. Returns the steps that it took.
  std::int64_t iterate_until(StreamRef stream, std::int64_t steps, const Until& until,
                             const Feed& feed = {}, const LoopOptions& options = {}) const;

  /// Times the likely tilings and plans of `run`, and keeps and stores the fastest. It leaves the
  /// arrays unchanged. Gives the trials; none if a winner was stored.
  std::vector<Trial> tune(StreamRef stream, const TuneOptions& options = {}) const;

  /// Changes a scalar for later sweeps.
  void set(std::string_view scalar, double value) const;
  /// Changes `BindOptions::first_step` for later calls, and for loops that are yet to be made.
  void set_first_step(std::int64_t step) const;

  /// A reduction's result of the last sweep. It waits for `stream`.
  double fetch(StreamRef stream, std::string_view reduction) const;

  /// The cells that a sweep updates.
  const Box& box() const noexcept;
  /// The tiling of the last sweep of a step.
  const Tiling& tiling() const noexcept;
  /// How `run` takes a step.
  LoopPlan plan() const;
  /// The kernels of `run` and the place of each intermediate, as text for people.
  std::string schedule() const;
  /// The CUDA source of those kernels, which compiles on its own.
  std::string source() const;

 private:
  friend detail::Access;
  explicit BoundStencil(std::shared_ptr<detail::BoundState> state) : state_{std::move(state)} {}

  detail::Shared<detail::BoundState> state_;
};

/// An update rule, in the notation of docs/stencils.md. Immutable, and cheap to copy.
class KILN_API Stencil {
 public:
  /// Throws `StencilError`.
  explicit Stencil(std::string_view text, StencilOptions options = {});
  /// `options.name` defaults to the path.
  static Stencil from_file(const std::filesystem::path& path, StencilOptions options = {});

  /// Needs no GPU. Throws `ArgumentError`, as a `StencilError` where the text has a place to show.
  BoundStencil bind(const std::vector<StencilArgument>& arguments,
                    const BindOptions& options = {}) const;

  /// The CUDA source for aligned arrays of `element` in C order.
  std::string source(const Type& element = type_of<float>()) const;
  /// The typed program and its schedule for the same arrays, as text for people.
  std::string ir(const Type& element = type_of<float>()) const;
  std::string schedule(const Type& element = type_of<float>()) const;

  const std::string& text() const noexcept;
  const StencilOptions& options() const noexcept;

  std::size_t rank() const noexcept;
  /// The names of each kind, in the order in which the text first has them.
  std::vector<std::string> fields() const;
  /// The fields that are written.
  std::vector<std::string> outputs() const;
  std::vector<std::string> scalars() const;
  std::vector<std::string> reductions() const;
  std::vector<std::string> series() const;
  std::vector<std::string> output_series() const;
  std::vector<std::string> points() const;
  /// The temporaries that are read at offsets. Those of a function are named as in `lap.f`, and a
  /// name that comes again is numbered: `lap.f.2`.
  std::vector<std::string> intermediates() const;

 private:
  friend detail::Access;

  detail::Shared<detail::StencilState> state_;
};

}  // namespace kiln

#endif
