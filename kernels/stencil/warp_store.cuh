/// Stores one cell a thread, where each cell is a run of `lanes` components. A warp lays its cells
/// side by side in shared memory, and writes whole lines from there. All its threads must get here.
template <int lanes, class Tile, class T>
__device__ __forceinline__ void store_through_warp(const Tile& tile, const SweepGrid& grid,
                                                   const Layout& layout, T* field,
                                                   const T (&cell)[lanes]) {
  using Index = typename Tile::Index;
  __shared__ T storage[Tile::threads / 32][32 * lanes];
  T* const own = storage[threadIdx.x / 32];
  const int thread = threadIdx.x % 32;
  if (tile.is_active()) {
#pragma unroll
    for (int lane = 0; lane < lanes; ++lane) {
      own[thread * lanes + lane] = cell[lane];
    }
  }
  __syncwarp();
  const Index first = tile.start[0] - thread, left = Index(grid.end[0]) - first;
  if (left > 0 && tile.covers_row({0, 0, 0})) {
    const int count = int(left < 32 ? left : 32) * lanes;
    T* const row = cell_at<lanes>(field, first + tile.start[1] * Index(layout.stride[1]) +
                                             tile.start[2] * Index(layout.stride[2]));
#pragma unroll
    for (int turn = 0; turn < lanes; ++turn) {
      if (const int at = 32 * turn + thread; at < count) {
        row[at] = own[at];
      }
    }
  }
  __syncwarp();
}
