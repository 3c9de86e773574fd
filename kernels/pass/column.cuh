// A pass takes the stages of one or more time steps in one trip through memory. Each block owns a
// column of cells, and marches along z through it and a halo around it. Each stage lags behind the
// one before by as many planes as it reads ahead, and keeps those that it needs in registers:
//
//     z ->        in memory   ....ooo#~~~~....     # is made or taken in this round
//                 stage 1     ...ooo#              o is in registers
//                 stage 2     ..ooo#               ~ is on its way, through shared memory
//                 written     ====#
//
// Every stage leaves a little more of the halo invalid, but never the column itself. With two axes,
// a block's warps can form a pipeline, in which each takes `warp_depth` of the steps and hands its
// plane to the next. Axis x has the least stride. An axis that the arrays lack has one cell.

/// The cells of a pass, and how blocks map to them.
struct PassGrid {
  long long stride[3];
  int extent[3];
  int begin[3], end[3];  // The cells that a step updates. The rest keep their values.
  int interior_begin[3], interior_end[3];  // Those of them that meet no boundary rule.
  int columns[2];                          // Along x and y.
  int length;                              // The planes that a block owns.
  int edge_length;                         // `length` in the slower columns at the ends of x.
  int steps;                               // Steps past this count change nothing.
};

/// Which edges of the arrays or of the box a round's code tests for: none, the sides along x and y,
/// or the ends of z too. More tests cost more time.
enum class Edges { none, sides, all };

/// Only a thread's first `low` and last `high` cells along an axis can be outside the box, or meet
/// a boundary rule. The rest need no test, as the last column ends where the array does.
template <int low, int high>
struct EdgeCells {
  static __device__ constexpr bool has_low(int at) { return at < low; }
  static __device__ constexpr bool has_high(int at, int cells) { return at >= cells - high; }
  static __device__ constexpr bool has(int at, int cells) {
    return has_low(at) || has_high(at, cells);
  }
};

/// The index of a cell that exists: the same one under wrap, and else the nearest.
template <class A>
__device__ int inside(int index, int extent) {
  if (A::low == Boundary::wrap) {
    const int rest = index % extent;
    return rest < 0 ? rest + extent : rest;
  }
  return index < 0 ? 0 : index < extent ? index : extent - 1;
}

// A branch around a store would keep the compiler from moving the arithmetic past it.
template <class Real, int size>
__device__ __forceinline__ void store_if(bool is_wanted, Real* to, Pack<Real, size> values) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(values) == 16) {
    unsigned long long halves[2];
    memcpy(halves, &values, 16);
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v2.b64 [%1], {%2, %3}; }" ::"r"(
            int(is_wanted)),
        "l"(to), "l"(halves[0]), "l"(halves[1]));
    return;
  }
#endif
  if (is_wanted) {
    *reinterpret_cast<Pack<Real, size>*>(to) = values;
  }
}

/// One thread's part of a column. It has `pack` cells along x in each read or write. It writes the
/// cells outside the box too, unless `InBox` is set. The rules of its axes only say whether they
/// wrap. `StoresCells` enables `own_cells`, which disturbs a kernel's registers even if unused.
template <class RealType, class IndexType, class AxisX, class AxisY, class AxisZ,
          class EdgeCellsOfX, class EdgeCellsOfY, int Width, int Depth, int PipelineWarps,
          bool InBox, bool StoresCells>
struct ColumnOf {
  using Real = RealType;
  using Index = IndexType;
  using X = AxisX;
  using Y = AxisY;
  using Z = AxisZ;
  using EdgeCellsX = EdgeCellsOfX;
  using EdgeCellsY = EdgeCellsOfY;
  static constexpr int pack = Width, depth = Depth, lag = Z::after, pipeline_warps = PipelineWarps;
  static constexpr int warp_depth = depth / pipeline_warps,
                       total_lag = depth * lag + pipeline_warps - 1;
  static constexpr int row_threads = X::threads * pipeline_warps;  // The threads that move one row.
  static constexpr int row_packs = (X::cells / pack + pipeline_warps - 1) / pipeline_warps;
  static constexpr int cells = X::cells * Y::cells, packs = row_packs * Y::cells;
  static constexpr int threads = row_threads * Y::threads;
  static constexpr bool stays_in_box = InBox;
  using Plane = Real[cells];

  __device__ explicit ColumnOf(const PassGrid& given) : grid{given} {
    const int ends = grid.edge_length == grid.length ? 0 : 2;
    const int end_blocks = ends * grid.columns[1] * ((grid.extent[2] - 1) / grid.edge_length + 1);
    const bool is_end = int(blockIdx.x) < end_blocks;
    const int across = is_end ? ends : grid.columns[0] - ends;
    const int number = is_end ? blockIdx.x : blockIdx.x - end_blocks;
    const int row = number / across, length = is_end ? grid.edge_length : grid.length;
    const int column = is_end ? number % 2 * (grid.columns[0] - 1) : number % across + ends / 2;
    const Range own_x = place<X, pack>(0, column, threadIdx.x % X::threads);
    const Range own_y = place<Y, 1>(1, row % grid.columns[1], threadIdx.x / row_threads);
#pragma unroll
    for (int at = 0; at < cells; ++at) {
      updated_ |= unsigned(is_in_box<X>(0, cell(at).x) && is_in_box<Y>(1, cell(at).y)) << at;
      if constexpr (StoresCells) {
        owned_cells_ |=
            unsigned(own_x.has(start[0] + cell(at).x) && own_y.has(start[1] + cell(at).y)) << at;
      }
    }
#pragma unroll
    for (int at = 0; at < packs; ++at) {
      // With this in a function, ptxas keeps the march's counters out of its uniform registers.
      const Cell first{cell_of_pack(at).x - int(threadIdx.x % X::threads) * X::cells,
                       at / row_packs, 0};
      offsets[at] = offset_of(first) & -pack;
      owned_ |=
          unsigned(has_pack(at) && own_x.has(start[0] + first.x) && own_y.has(start[1] + first.y))
          << at;
#pragma unroll
      for (int lane = 0; InBox && lane < pack; ++lane) {
        boxed_ |= unsigned(is_in_box<X>(0, first.x + lane) && is_in_box<Y>(1, first.y))
                  << (at * pack + lane);
      }
    }
    begin_ = row / grid.columns[1] * length;
    end_ = grid.extent[2] - begin_ < length ? grid.extent[2] : begin_ + length;
    front = begin_ - depth * Z::before;
    front = Z::low != Boundary::wrap && front < -Z::before ? -Z::before : front;
    last = end_ + total_lag;
    plane = Z::low == Boundary::wrap ? inside<Z>(front, grid.extent[2]) : front;
    warp_plane = front - warp_in_pipeline() * (warp_depth * lag + 1);
    warp_plane = Z::low == Boundary::wrap ? inside<Z>(warp_plane, grid.extent[2]) : warp_plane;
  }

  /// A dummy test, which is always true. It makes ptxas compute the offsets before the wait for
  /// the previous kernel, and not after it.
  __device__ bool is_placed() const {
    Index bits = 0;
#pragma unroll
    for (int at = 0; at < packs; ++at) {
      bits |= offsets[at];
    }
    return bits != Index(1ULL << (8 * sizeof(Index) - 1));
  }

  static __device__ constexpr Cell cell(int at) { return {at % X::cells, at / X::cells, 0}; }

  static __device__ int warp_in_pipeline() {
    return pipeline_warps > 1 ? threadIdx.x / X::threads : 0;
  }

  /// Where one of the thread's reads or writes of memory begins: x counts from the start of the
  /// block's row. The `row_threads` take turns along that, so that a warp's accesses coalesce.
  static __device__ Cell cell_of_pack(int at) {
    return {int(at % row_packs * row_threads + threadIdx.x % row_threads) * pack, at / row_packs,
            0};
  }

  static __device__ bool has_pack(int at) {
    return X::cells / pack % pipeline_warps == 0 || cell_of_pack(at).x < X::threads * X::cells;
  }

  /// The offset of a cell within a plane.
  __device__ Index offset_of(Cell at) const {
    return inside<X>(start[0] + at.x, grid.extent[0]) * Index(pack > 1 ? 1 : grid.stride[0]) +
           inside<Y>(start[1] + at.y, grid.extent[1]) * Index(grid.stride[1]);
  }

  /// The plane that is `distance` on from `z`, where that is less than the extent.
  __device__ int moved(int z, int distance) const {
    z += distance;
    if (Z::low == Boundary::wrap) {
      z += distance < 0 && z < 0 ? grid.extent[2] : 0;
      z -= distance > 0 && z >= grid.extent[2] ? grid.extent[2] : 0;
    }
    return z;
  }

  __device__ int plane_inside(int z) const {
    return Z::low == Boundary::wrap ? z : inside<Z>(z, grid.extent[2]);
  }

  __device__ Index offset_of_plane(int z) const { return plane_inside(z) * Index(grid.stride[2]); }

  __device__ int finished_plane() const { return front - total_lag; }

  /// A bit for each of the thread's cells in plane `z` that is the column's own, and is in the box
  /// if that is asked for.
  template <bool in_box>
  __device__ unsigned own_cells(int z) const {
    static_assert(StoresCells);
    const bool is_due =
        z >= begin_ && z < end_ && (!in_box || (z >= grid.begin[2] && z < grid.end[2]));
    return is_due ? owned_cells_ & (in_box ? updated_ : ~0U) : 0;
  }

  __device__ bool updates(int at) const {
    const bool is_safe =
        !EdgeCellsX::has(cell(at).x, X::cells) && !EdgeCellsY::has(cell(at).y, Y::cells);
    return is_safe | (updated_ >> at & 1);  // With || each cell gets a branch.
  }

  /// Writes one pack of the plane that was finished `delay` rounds ago, if it is the column's own.
  __device__ __forceinline__ void store(Real* field, int delay, int at,
                                        Pack<Real, pack> values) const {
    const int z = front - total_lag - delay;
    const bool is_own = unsigned(z - begin_) < unsigned(end_ - begin_);
    const Index offset = (is_own ? z : 0) * Index(grid.stride[2]) + offsets[at];
    const bool is_wanted = is_own & bool(owned_ >> at & 1);
    if constexpr (InBox) {
      constexpr unsigned all = (1U << pack) - 1;
      const bool is_due = is_wanted & (z >= grid.begin[2]) & (z < grid.end[2]);
      const unsigned lanes = is_due ? boxed_ >> (at * pack) & all : 0;
      store_if(lanes == all, field + offset, values);
      if (lanes != all && lanes != 0) {
#pragma unroll
        for (int lane = 0; lane < pack; ++lane) {
          store_if(lanes >> lane & 1, field + offset + lane, Pack<Real, 1>{values.values[lane]});
        }
      }
    } else if constexpr (row_packs >= 8) {
      // With so many predicates, ptxas fails to allocate its registers.
      if (is_wanted) {
        *reinterpret_cast<Pack<Real, pack>*>(field + offset) = values;
      }
    } else {
      store_if(is_wanted, field + offset, values);
    }
  }

  /// Marches through the column, and calls `Work::advance` for each round, with the fewest `Edges`
  /// that it needs. Without `has_sides` there is no code for `Edges::sides`. If `Work::has_gaps`,
  /// `Work::gap` says how many planes from a given one on have no point.
  template <int unroll, bool has_sides, class Work, class... Rest>
  __device__ __forceinline__ void march(Rest&... rest) {
    const bool is_usual = (is_interior_ || has_sides) && grid.steps == depth;
    const int interior_begin = grid.interior_begin[2] + total_lag;
    const int interior_end = is_usual ? grid.interior_end[2] - Z::before - unroll : front - 1;
    const int last_stop = last < interior_end + 1 ? last : interior_end + 1;
    while (front < last) {
      int stop = last_stop;
      if constexpr (Work::has_gaps) {
        const int oldest = inside<Z>(front - total_lag, grid.extent[2]);
        const int clear = front + Work::gap(oldest, rest...) - total_lag - unroll + 1;
        stop = clear < stop ? clear : stop;
      }
      if (front < interior_begin || front > interior_end || (Work::has_gaps && front >= stop)) {
        Work::template advance<Edges::all>(*this, rest...);
        move_on();
      } else if (is_interior_ || !has_sides) {
        march_to<Edges::none, unroll, Work>(stop, rest...);
      } else if constexpr (has_sides) {
        march_to<Edges::sides, unroll, Work>(stop, rest...);
      }
    }
  }

  const PassGrid grid;   // A reference would keep it all in local memory.
  int start[2];          // The thread's first cell, which may be outside.
  Index offsets[packs];  // The offsets of its packs within a plane.
  int front;             // The plane that is read next, which may be outside.
  int last;
  int plane;           // `front`, but inside under wrap.
  int warp_plane;      // As `plane`, for the one that comes to this warp of a pipeline.
  unsigned round = 0;  // How many planes have been read.

 private:
  struct Range {
    __device__ bool has(int index) const { return index >= begin && index < end; }

    int begin, end;
  };

  template <Edges edges, int unroll, class Work, class... Rest>
  __device__ __forceinline__ void march_to(int stop, Rest&... rest) {
    do {
#pragma unroll
      for (int turn = 0; turn < unroll; ++turn) {
        Work::template advance<edges>(*this, rest...);
        move_on();
      }
    } while (front < stop);
  }

  template <class A>
  __device__ bool is_in_box(int axis, int at) const {
    const int index = start[axis] + at;
    return Range{grid.begin[axis], grid.end[axis]}.has(
        A::low == Boundary::wrap ? inside<A>(index, grid.extent[axis]) : index);
  }

  /// Sets `start` along an axis, and returns the cells that the column owns.
  // Where an axis does not wrap, the columns at its ends need no halo on that side.
  template <class A, int alignment>
  __device__ Range place(int axis, int column, int thread) {
    constexpr int low = (depth * A::before + alignment - 1) / alignment * alignment;
    constexpr int high = (depth * A::after + alignment - 1) / alignment * alignment;
    constexpr int width = A::cells * A::threads, own = width - low - high;
    constexpr bool wraps = A::low == Boundary::wrap;
    const int extent = grid.extent[axis];
    const int even = column * own - (wraps ? low : 0);
    const int first = !wraps && column > 0 && even > extent - width ? extent - width : even;
    const int own_begin = column == 0 ? 0 : even + low;
    const int own_end = column == grid.columns[axis] - 1 ? extent : even + low + own;
    is_interior_ = is_interior_ && first >= grid.interior_begin[axis] &&
                   first + width <= grid.interior_end[axis];
    start[axis] = first + thread * A::cells;
    return {own_begin, own_end};
  }

  __device__ void move_on() {
    ++front;
    ++round;
    plane = moved(plane, 1);
    warp_plane = moved(warp_plane, 1);
  }

  int begin_, end_;
  unsigned owned_ = 0;        // A bit for each pack that is the column's own.
  unsigned updated_ = 0;      // A bit for each of the thread's cells that is in the box.
  unsigned owned_cells_ = 0;  // A bit for each of the thread's cells that is the column's own.
  unsigned boxed_ = 0;        // A bit for each cell of its packs that is in the box.
  bool is_interior_ = true;
};
