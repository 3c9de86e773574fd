// Each thread updates a small tile of cells. Its loops are unrolled whole and its stores come last,
// so the compiler reads each neighbour once, keeps it in a register, and has many reads in flight.
// Axis x has the least stride, and z the greatest.

/// Divides numbers below 2^31 by a multiplication, as a true division would hold up the first
/// reads.
struct Divisor {
  unsigned value, multiplier, shift;

  __device__ unsigned quotient(unsigned dividend) const {
    return unsigned((unsigned long long)dividend * multiplier >> shift);
  }
};

/// The cells of a sweep, and how blocks map to them.
struct SweepGrid {
  long long origin[3];  // Where the first tile starts: `begin`, aligned along x.
  long long begin[3];
  long long end[3];
  long long extent[3];  // Of the grid.
  // Blocks go along x, then along y within a band, then along z, so that those which share
  // neighbours run while these are still in the L2 cache.
  Divisor blocks_x;
  Divisor band;
  Divisor blocks_z;
  unsigned length;  // The planes of a tile that is marched through.
};

/// Which of its rows a warp passes through shared memory; see staged_window.cuh.
enum class Staging { none, own_rows, all_rows };

template <class IndexType, class AxisX, class AxisY, class AxisZ, Staging Rows>
struct TileOf {
  using Index = IndexType;
  using X = AxisX;
  using Y = AxisY;
  using Z = AxisZ;
  static constexpr Staging staging = Rows;
  static constexpr int cells = X::cells * Y::cells * Z::cells;
  static constexpr int threads = X::threads * Y::threads * Z::threads;

  __device__ explicit TileOf(const SweepGrid& grid) {
    const unsigned row = grid.blocks_x.quotient(blockIdx.x);
    const unsigned slab = grid.band.quotient(row);
    const unsigned band = grid.blocks_z.quotient(slab);
    place<X>(grid, 0, blockIdx.x - row * grid.blocks_x.value, threadIdx.x % X::threads);
    place<Y>(grid, 1, row + (band - slab) * grid.band.value, threadIdx.x / X::threads % Y::threads);
    place<Z>(grid, 2, slab - band * grid.blocks_z.value, threadIdx.x / (X::threads * Y::threads));
  }

  static __device__ constexpr Cell cell(int at) {
    return {at % X::cells, at / X::cells % Y::cells, at / (X::cells * Y::cells)};
  }

  __device__ bool is_active() const {
    return (staging != Staging::none || count[0] > 0) && count[1] > 0 && count[2] > 0;
  }
  __device__ bool covers_row(Cell cell) const { return cell.y < count[1] && cell.z < count[2]; }
  __device__ bool covers_x(int x) const { return x >= skipped && x < count[0]; }
  __device__ bool covers(Cell cell) const { return covers_x(cell.x) && covers_row(cell); }

  Index start[3];
  int count[3];  // How many of its cells come before `grid.end`.
  int skipped;   // How many along x come before `grid.begin`.

 private:
  template <class A>
  __device__ void place(const SweepGrid& grid, int axis, unsigned block, unsigned thread) {
    start[axis] = Index(grid.origin[axis]) + (Index(block) * A::threads + Index(thread)) * A::cells;
    const Index left = Index(grid.end[axis]) - start[axis];
    count[axis] = left < A::cells ? int(left > 0 ? left : 0) : A::cells;
    if (axis == 0) {
      skipped = A::cells > 1 && start[0] < Index(grid.begin[0]) ? int(grid.begin[0] - start[0]) : 0;
    }
  }
};
