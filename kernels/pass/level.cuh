/// What one step knows of one state field: a thread's own cells of the last planes that the step
/// before has made. A plane's age counts the planes since. Each mask has a bit for each age at
/// which neighbours are read: along x alone, along y, and along both.
///
/// Neighbours along x come by shuffles, and those along y through shared memory.
template <class Column, int ages, unsigned sides, unsigned crosses, unsigned corners>
class LevelOf {
  using Real = typename Column::Real;
  using X = typename Column::X;
  using Y = typename Column::Y;
  static constexpr int pack = X::cells % (16 / sizeof(Real)) == 0 ? 16 / sizeof(Real) : 1;
  static constexpr int edge_rows =
      Y::before + Y::after < Y::cells ? Y::before + Y::after : Y::cells;

  static constexpr int slots_for(unsigned mask) { return mask == 0 ? 0 : 1 + slots_for(mask / 2); }
  static constexpr int slots = slots_for(crosses);

 public:
  /// Rows that are read only as they arrive take turns in two buffers, whatever their step.
  struct Room {
    Pack<Real, pack> packs[slots <= 1 ? 1 + slots : Column::depth * slots]
                          [slots > 0 ? edge_rows : 1][slots > 0 ? X::cells / pack : 1]
                          [slots > 0 ? Column::threads : 1];
  };

  /// The cells that a thread reads.
  struct Patch {
    template <class Step>
    __device__ __forceinline__ Real at(const Step& /*step*/, Cell cell) const {
      return values[Column::lag - cell.z][Y::before + cell.y][X::before + cell.x];
    }

    Real values[ages][Y::before + Y::cells + Y::after][X::before + X::cells + X::after];
  };

  template <class Step>
  __device__ __forceinline__ void push(const Step& step, Room& room,
                                       const typename Column::Plane& plane) {
#pragma unroll
    for (int at = 0; at < Column::cells; ++at) {
#pragma unroll
      for (int newer = 1; newer < ages; ++newer) {
        own_[ages - newer][at] = own_[ages - newer - 1][at];
      }
      own_[0][at] = plane[at];
    }
    if constexpr (crosses != 0) {
#pragma unroll
      for (int at = 0; at < Column::cells; at += pack) {
        const Cell cell = Column::cell(at);
        if (cell.y < Y::after || cell.y >= Y::cells - Y::before) {
          room.packs[buffer(step, 0)][edge_row(cell.y)][cell.x / pack][threadIdx.x] =
              pack_of<pack>(plane + at);
        }
      }
    }
  }

  /// Every thread of the block must get here.
  template <class Step>
  __device__ __forceinline__ void gather(const Step& step, const Room& room, Patch& patch) const {
#pragma unroll
    for (int age = 0; age < ages; ++age) {
#pragma unroll
      for (int y = -Y::before; y < Y::cells + Y::after; ++y) {
        Real* const row = patch.values[age][Y::before + y] + X::before;
        const bool is_own = y >= 0 && y < Y::cells;
        if (is_own) {
#pragma unroll
          for (int x = 0; x < X::cells; ++x) {
            row[x] = own_[age][y * X::cells + x];
          }
        } else if (crosses >> age & 1) {
          read_row(room, buffer(step, age), y, row);
        }
        if ((is_own ? sides : corners) >> age & 1) {
          extend(row);
        }
      }
    }
  }

 private:
  static __device__ constexpr int floor_div(int a, int b) { return (a - (a < 0 ? b - 1 : 0)) / b; }

  static __device__ constexpr int edge_row(int y) {
    return y < Y::after ? y : y - (Y::cells - edge_rows);
  }

  template <class Step>
  static __device__ int buffer(const Step& step, int age) {
    if constexpr (slots <= 1) {
      return (step.column.round * Column::depth + step.number) % 2;
    } else {
      return step.number * slots + (step.column.round + slots - age) % slots;
    }
  }

  // What the threads at a block's sides read in place of a neighbour is in the halo.
  static __device__ __forceinline__ void read_row(const Room& room, int buffer, int y, Real* row) {
    const int away = floor_div(y, Y::cells);
    const unsigned other = threadIdx.x + away * X::threads;
    const unsigned thread = other < Column::threads ? other : threadIdx.x;
#pragma unroll
    for (int x = 0; x < X::cells; ++x) {
      row[x] =
          read_lane(&room.packs[buffer][edge_row(y - away * Y::cells)][x / pack][thread], x % pack);
    }
  }

  static __device__ __forceinline__ void extend(Real* row) {
#pragma unroll
    for (int x = -X::before; x < X::cells + X::after; ++x) {
      const int away = floor_div(x, X::cells);
      if (away < 0) {
        row[x] = __shfl_up_sync(~0U, row[x - away * X::cells], -away);
      } else if (away > 0) {
        row[x] = __shfl_down_sync(~0U, row[x - away * X::cells], away);
      }
    }
  }

  Real own_[ages][Column::cells] = {};
};
