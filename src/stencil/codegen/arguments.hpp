#pragma once

#include <cstdint>
#include <vector>

#include "stencil/codegen/sweep_grid.hpp"

// The struct `Arguments` that each generated kernel takes. One function for each kind of kernel
// lists its members, and gives both their declaration and their bytes.
namespace kiln::detail {

/// The bytes of an `Arguments`.
using Words = std::vector<std::uint64_t>;

/// The device's `Clock`. It is the first member of the kernels that have one.
struct Clock {
  std::int64_t step = 0;
  const void* start = nullptr;
  std::int64_t row = 0;
};

bool has_clock(const ir::Program& program);
void set_clock(Words& words, const Clock& clock);

/// The device's `PointIndex`.
struct PointIndex {
  void* entries = nullptr;
  void* words = nullptr;
  void* gaps = nullptr;
  std::int64_t count = 0;
  std::int64_t word_count = 0;
  std::int64_t plane_count = 0;
  std::int64_t pitch = 0;
  std::int64_t rows = 0;
};

/// What a pass shares with the kernels before and after it.
struct Tables {
  /// These two mirror the device's structs of the same names.
  struct Table {
    PointIndex index;
    void* values;
    std::int64_t rows;
  };
  struct Partials {
    void* values;
    std::int64_t width;
  };

  std::vector<Table> points{};
  std::vector<Partials> partials{};  ///< For each reduction that a series keeps.
};

/// The packed arguments of a sweep or a group at points, and the words that are changed later.
struct SweepArguments {
  Words words{};
  std::size_t first_scalar = 0;
  /// The word of the first reduction's result. The other results follow, and then the partials.
  std::size_t first_result = 0;
  std::int64_t blocks = 0;  ///< For each grid of a batch.
};

/// The CUDA grid for a launch with `blocks` for each grid of the batch. Throws `ArgumentError` if
/// the batch is too large.
Dim3 launch_grid(std::int64_t blocks, const Binding& binding);

std::string declare_sweep_arguments(const Group& group);
/// The pointers to the results and partials of reductions are left null.
SweepArguments pack_sweep_arguments(const Group& group, const Binding& binding,
                                    const DeviceCapacity& capacity);

/// The device's `PassGrid`, which kernels/pass/column.cuh explains.
struct PassGrid {
  std::array<std::int64_t, 3> stride{};
  std::array<int, 3> extent{};
  std::array<int, 3> begin{};
  std::array<int, 3> end{1, 1, 1};
  std::array<int, 3> interior_begin{};
  std::array<int, 3> interior_end{};
  std::array<int, 2> columns{};
  int length = 0;
  int edge_length = 0;
  int steps = 0;
};

/// What one launch of a march works on.
struct MarchValues {
  PassGrid grid;
  /// The array from which a field is read, and that to which it is written.
  std::function<const AnyArrayView&(std::size_t)> read;
  std::function<const AnyArrayView&(std::size_t)> written;
  std::span<const double> scalars;
  std::span<const double> weights;  ///< The weights of a running sum that uses scalars.
  std::span<const AnyArrayView> series{};
  const Tables* tables = nullptr;
};

std::string declare_march_arguments(const MarchShape& shape);
Words pack_march_arguments(const MarchShape& shape, const MarchValues& values);

}  // namespace kiln::detail
