// A pass takes several time steps in one trip through memory. Each block owns a column of cells,
// and marches along z through it and a halo around it. Each step lags behind the one before by as
// many planes as the stencil reads ahead, and keeps the planes that it still needs in registers.
// With every step a little more of the halo turns to rubbish, which never reaches the column
// itself. Axis x has the least stride. An axis that the arrays lack has one cell.

/// The cells of a pass, and how blocks map to them.
struct Course {
  long long stride[3];
  double constants[3][2];  // What lies beyond each side, under Boundary::constant.
  int extent[3];
  int begin[3], end[3];              // The cells that a step updates. The rest keep their values.
  int plain_begin[3], plain_end[3];  // Those of them to which no boundary rule applies.
  int columns[2];                    // Along x and y.
  int length;                        // Of a column, along z.
  int edge_length;                   // Of those at either end of x, whose code is slower.
  int steps;                         // Any later ones pass their cells on unchanged.
};

/// The index of a cell that exists: the same one under wrap, and else the nearest.
template <class A>
__device__ int inside(int index, int extent) {
  if (A::low == Boundary::wrap) {
    return (index % extent + extent) % extent;
  }
  return index < 0 ? 0 : index < extent ? index : extent - 1;
}

/// One thread's part of a column. It has `pack` cells along x in each read or write.
template <class RealType, class IndexType, class AxisX, class AxisY, class AxisZ, int Pack,
          int Depth>
struct ColumnOf {
  using Real = RealType;
  using Index = IndexType;
  using X = AxisX;
  using Y = AxisY;
  using Z = AxisZ;
  static constexpr int pack = Pack, depth = Depth, lag = Z::after;
  static constexpr int cells = X::cells * Y::cells, packs = cells / pack;
  static constexpr int threads = X::threads * Y::threads;
  using Plane = Real[cells];

  __device__ explicit ColumnOf(const Course& given) : course{given} {
    const int ends = course.edge_length == course.length ? 0 : 2;
    const int end_blocks =
        ends * course.columns[1] * ((course.extent[2] - 1) / course.edge_length + 1);
    const bool is_end = int(blockIdx.x) < end_blocks;
    const int across = is_end ? ends : course.columns[0] - ends;
    const int number = is_end ? blockIdx.x : blockIdx.x - end_blocks;
    const int row = number / across, length = is_end ? course.edge_length : course.length;
    const int column = is_end ? number % 2 * (course.columns[0] - 1) : number % across + ends / 2;
    const Cells along_x = place<X, pack>(0, column, threadIdx.x % X::threads);
    const Cells along_y = place<Y, 1>(1, row % course.columns[1], threadIdx.x / X::threads);
#pragma unroll
    for (int at = 0; at < cells; ++at) {
      const Cell own = cell(at);
      owned_ |= Mask(along_x.owned >> own.x & along_y.owned >> own.y & 1) << at;
      updated_ |= Mask(along_x.updated >> own.x & along_y.updated >> own.y & 1) << at;
    }
#pragma unroll
    for (int at = 0; at < packs; ++at) {
      offsets[at] = offset_of(cell(at * pack)) & -pack;
    }
    begin_ = row / course.columns[1] * length;
    end_ = course.extent[2] - begin_ < length ? course.extent[2] : begin_ + length;
    front = begin_ - depth * Z::before;
    last = end_ + depth * lag;
    plane = Z::low == Boundary::wrap ? inside<Z>(front, course.extent[2]) : front;
  }

  static __device__ constexpr Cell cell(int at) { return {at % X::cells, at / X::cells, 0}; }

  /// Within a plane.
  __device__ Index offset_of(Cell at) const {
    return inside<X>(start[0] + at.x, course.extent[0]) * Index(pack > 1 ? 1 : course.stride[0]) +
           inside<Y>(start[1] + at.y, course.extent[1]) * Index(course.stride[1]);
  }

  /// The plane that is `distance` on from `z`, where that is less than the extent.
  __device__ int moved(int z, int distance) const {
    z += distance;
    if (Z::low == Boundary::wrap) {
      z += distance < 0 && z < 0 ? course.extent[2] : 0;
      z -= distance > 0 && z >= course.extent[2] ? course.extent[2] : 0;
    }
    return z;
  }

  __device__ Index offset_of_plane(int z) const {
    return (Z::low == Boundary::wrap ? z : inside<Z>(z, course.extent[2])) * Index(course.stride[2]);
  }

  __device__ bool updates(int at) const { return updated_ >> at & 1; }

  /// Calls `Work::advance` for each plane, and tells it whether a boundary may be in play.
  template <int unroll, class Work, class... Rest>
  __device__ __forceinline__ void march(Rest&... rest) {
    constexpr int behind = depth * lag, beyond = Z::before + unroll;
    const int plain_begin = course.plain_begin[2] + behind;
    const int plain_end =
        is_plain_ && course.steps == depth ? course.plain_end[2] - beyond : front - 1;
    while (front < last) {
      if (front < plain_begin || front > plain_end) {
        Work::template advance<true>(*this, rest...);
        move_on();
        continue;
      }
      do {
#pragma unroll
        for (int round = 0; round < unroll; ++round) {
          Work::template advance<false>(*this, rest...);
          move_on();
        }
      } while (front < last && front <= plain_end);
    }
  }

  /// Writes what the last step has made.
  __device__ __forceinline__ void store(Real* field, const Plane& values) const {
    const int z = front - depth * lag;
    const bool is_own = unsigned(z - begin_) < unsigned(end_ - begin_);
    const Index offset = (is_own ? z : 0) * Index(course.stride[2]);
#pragma unroll
    for (int at = 0; at < packs; ++at) {
      ::Pack<Real, pack> whole;
#pragma unroll
      for (int lane = 0; lane < pack; ++lane) {
        whole.values[lane] = values[at * pack + lane];
      }
      if (is_own & bool(owned_ >> at * pack & 1)) {
        *reinterpret_cast<::Pack<Real, pack>*>(field + (offset + offsets[at])) = whole;
      }
    }
  }

  const Course course;   // A reference would keep it all in local memory.
  int start[2];          // Its first cell, which may be outside.
  Index offsets[packs];  // Of its packs.
  int front;             // The plane that is read next, which may be outside.
  int last;
  int plane;           // `front`, but inside under wrap.
  unsigned round = 0;  // How many planes have been read.

 private:
  using Mask = unsigned;

  /// A bit for each of a thread's cells along one axis.
  struct Cells {
    Mask owned = 0, updated = 0;
  };

  // Where an axis does not wrap, the columns at its ends need no halo on that side.
  template <class A, int alignment>
  __device__ Cells place(int axis, int column, int thread) {
    constexpr int low = (depth * A::before + alignment - 1) / alignment * alignment;
    constexpr int high = (depth * A::after + alignment - 1) / alignment * alignment;
    constexpr int width = A::cells * A::threads, own = width - low - high;
    constexpr bool wraps = A::low == Boundary::wrap;
    const int extent = course.extent[axis];
    const int first = column * own - (wraps ? low : 0);
    const int own_begin = column == 0 ? 0 : first + low;
    const int own_end = column == course.columns[axis] - 1 ? extent : first + low + own;
    is_plain_ =
        is_plain_ && first >= course.plain_begin[axis] && first + width <= course.plain_end[axis];
    start[axis] = first + thread * A::cells;
    Cells cells;
#pragma unroll
    for (int at = 0; at < A::cells; ++at) {
      const int index = start[axis] + at, folded = wraps ? inside<A>(index, extent) : index;
      cells.owned |= Mask(index >= own_begin && index < own_end) << at;
      cells.updated |= Mask(folded >= course.begin[axis] && folded < course.end[axis]) << at;
    }
    return cells;
  }

  __device__ void move_on() {
    ++front;
    ++round;
    plane = moved(plane, 1);
  }

  int begin_, end_;
  Mask owned_ = 0, updated_ = 0;
  bool is_plain_ = true;
};

/// The block's shared memory.
template <class Shared>
__device__ Shared& shared_as() {
#ifdef __CUDA_ARCH__
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  return *reinterpret_cast<Shared*>(shared_bytes);
#else
  static Shared shared;
  return shared;
#endif
}
