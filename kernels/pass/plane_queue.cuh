/// The last planes of an input or a stage that is `lag` planes behind, as one step keeps them: a
/// thread's own cells, in registers. A plane's age is the count of rounds since it was pushed.
/// `shared_ages` has a bit for each age at which rows of other threads are read, up to `above` and
/// `below` a thread's own.
///
/// `gather` adds the neighbours, to make a `Patch`. For one plane:
///
///     c y y y y c      o  the thread's own cells
///     x o o o o x      x  by shuffles
///     x o o o o x      y  through shared memory
///     c y y y y c      c  by shuffles of those rows
template <class Column, class T, int lag, int ages, unsigned shared_ages, int above, int below>
class PlaneQueue {
  using X = typename Column::X;
  using Y = typename Column::Y;
  static constexpr int pack = X::cells % (16 / sizeof(T)) == 0 ? 16 / sizeof(T) : 1;
  static constexpr int edge_rows = above + below < Y::cells ? above + below : Y::cells;

  static constexpr int slots_for(unsigned mask) { return mask == 0 ? 0 : 1 + slots_for(mask / 2); }
  static constexpr int slots = slots_for(shared_ages);

 public:
  /// Rows that are read only as they arrive take turns in two buffers, whatever their step.
  struct SharedStorage {
    Pack<T, pack> packs[slots <= 1 ? 1 + slots : Column::depth * slots][slots > 0 ? edge_rows : 1]
                       [slots > 0 ? X::cells / pack : 1][slots > 0 ? Column::threads : 1];
  };

  /// The cells that a thread reads for some stages, up to `left` and `right` of its own. Each mask
  /// has a bit for each age at which those read neighbours: along x, along y, and along both at
  /// once.
  template <int left, int right, unsigned x_ages, unsigned y_ages, unsigned xy_ages>
  struct Patch {
    template <class Step>
    __device__ __forceinline__ T at(const Step& /*step*/, Cell cell) const {
      return values[Step::lag - lag - cell.z][above + cell.y][left + cell.x];
    }

    T values[ages][above + Y::cells + below][left + X::cells + right];
  };

  template <class Step>
  __device__ __forceinline__ void push(const Step& step, SharedStorage& storage,
                                       const T (&plane)[Column::cells]) {
#pragma unroll
    for (int at = 0; at < Column::cells; ++at) {
#pragma unroll
      for (int newer = 1; newer < ages; ++newer) {
        own_[ages - newer][at] = own_[ages - newer - 1][at];
      }
      own_[0][at] = plane[at];
    }
    if constexpr (shared_ages != 0) {
#pragma unroll
      for (int at = 0; at < Column::cells; at += pack) {
        const Cell cell = Column::cell(at);
        if (cell.y < below || cell.y >= Y::cells - above) {
          storage.packs[buffer(step, 0)][edge_row(cell.y)][cell.x / pack][threadIdx.x] =
              pack_of<pack>(plane + at);
        }
      }
    }
  }

  /// Every thread of the block must get here.
  template <class Step, int left, int right, unsigned x_ages, unsigned y_ages, unsigned xy_ages>
  __device__ __forceinline__ void gather(const Step& step, const SharedStorage& storage,
                                         Patch<left, right, x_ages, y_ages, xy_ages>& patch) const {
#pragma unroll
    for (int age = 0; age < ages; ++age) {
#pragma unroll
      for (int y = -above; y < Y::cells + below; ++y) {
        T* const row = patch.values[age][above + y] + left;
        const bool is_own = y >= 0 && y < Y::cells;
        if (is_own) {
#pragma unroll
          for (int x = 0; x < X::cells; ++x) {
            row[x] = own_[age][y * X::cells + x];
          }
        } else if (y_ages >> age & 1) {
          read_row(storage, buffer(step, age), y, row);
        }
        if ((is_own ? x_ages : xy_ages) >> age & 1) {
          extend<left, right>(row);
        }
      }
    }
  }

 private:
  static __device__ constexpr int floor_div(int a, int b) { return (a - (a < 0 ? b - 1 : 0)) / b; }

  static __device__ constexpr int edge_row(int y) {
    return y < below ? y : y - (Y::cells - edge_rows);
  }

  template <class Step>
  static __device__ int buffer(const Step& step, int age) {
    if constexpr (slots <= 1) {
      return (step.column.round * Column::depth + step.number) % 2;
    } else {
      return step.number * slots + (step.column.round + slots - age) % slots;
    }
  }

  // A thread at a block's side has no neighbour, and reads a wrong row. That only affects the halo.
  static __device__ __forceinline__ void read_row(const SharedStorage& storage, int buffer, int y,
                                                  T* row) {
    const int away = floor_div(y, Y::cells);
    const unsigned other = threadIdx.x + away * X::threads;
    const unsigned thread = other < Column::threads ? other : threadIdx.x;
#pragma unroll
    for (int x = 0; x < X::cells; ++x) {
      row[x] = read_lane(&storage.packs[buffer][edge_row(y - away * Y::cells)][x / pack][thread],
                         x % pack);
    }
  }

  template <int left, int right>
  static __device__ __forceinline__ void extend(T* row) {
#pragma unroll
    for (int x = -left; x < X::cells + right; ++x) {
      const int away = floor_div(x, X::cells);
      if (away < 0) {
        row[x] = __shfl_up_sync(~0U, row[x - away * X::cells], -away);
      } else if (away > 0) {
        row[x] = __shfl_down_sync(~0U, row[x - away * X::cells], away);
      }
    }
  }

  T own_[ages][Column::cells] = {};
};
