/// Brings the inputs' planes from memory, `ahead` of their use, and takes the outputs back. They
/// wait in shared memory, where they take no registers. A resident tile has one plane, and so none
/// ahead. The last `behind` planes stay there, for `restore_sides`.
///
///     memory -> ring of planes -> warp 0 -> two planes -> warp 1 -> two planes -> memory
///
/// Shared memory is also where cells are handed over between threads: from each warp of a pipeline
/// to the next, and between the order that coalesces and that which the steps need. With no
/// handover, outputs go straight to memory. For three threads with two packs each:
///
///     the thread that moves each pack of a row   0 1 2 0 1 2
///     the thread that computes it                0 0 1 1 2 2
template <class Column, int inputs, int outputs, int ahead, int behind>
class Prefetcher {
  using Real = typename Column::Real;
  using Index = typename Column::Index;
  using X = typename Column::X;
  using Y = typename Column::Y;
  using Whole = Pack<Real, Column::pack>;
  static constexpr int channels = inputs > outputs ? inputs : outputs > 0 ? outputs : 1;
  static constexpr int wide = 16 / sizeof(Real), run = X::cells % wide == 0 ? wide : 1;
  static constexpr bool has_handover = X::cells != Column::pack || Column::pipeline_warps > 1;
  static constexpr int slots = behind + 1 + ahead;
  /// An odd count of runs keeps the lanes in different banks.
  static constexpr int pitch = X::cells % (2 * wide) == 0 ? X::cells + wide : X::cells;
  using Rows = Real[channels][Y::cells][Y::threads * X::threads * pitch];

 public:
  using Fields = const Real* const[channels];
  using Results = Real* const[channels];

  /// A ring of planes from memory, and then a double buffer for each warp of the pipeline.
  struct alignas(16) SharedStorage {
    Rows planes[slots + (has_handover ? 2 * Column::pipeline_warps : 0)];
  };

  __device__ Prefetcher(const Column& column, SharedStorage& storage, const Fields& fields)
      : plane_{column.plane} {
#pragma unroll
    for (int early = 0; early < (ahead > 0 ? ahead : 1); ++early) {
      fetch(column, storage.planes[early], fields, column.front + early);
    }
  }

  /// Waits for the column's front plane, and meanwhile stores the last one that was finished.
  __device__ __forceinline__ void advance(const Column& column, SharedStorage& storage,
                                          const Fields& fields, const Results& results) {
    await_copies<(ahead > 0 ? ahead - 1 : 0)>();
    synchronize();
    Rows& spent = storage.planes[slot_behind(behind)];
    slot_ = slot_ == slots - 1 ? 0 : slot_ + 1;
    const int warp = column.warp_in_pipeline();
    const Rows& rows =
        storage.planes[warp == 0 ? slot_ : handover_slot(warp - 1, column.round + 1)];
#pragma unroll
    for (int at = 0; at < inputs * Column::cells; ++at) {
      const Cell cell = Column::cell(at % Column::cells);
      values[at / Column::cells][at % Column::cells] =
          read_lane(reinterpret_cast<const Pack<Real, run>*>(
                        &rows[at / Column::cells][cell.y][own_place(cell.x / run * run)]),
                    cell.x % run);
    }
    if constexpr (ahead > 0) {
      flush(column, storage, results);
      fetch(column, spent, fields, column.front + ahead);
    }
  }

  /// Gives the cells beside the box their values from memory again, which no step changes. `age` is
  /// that of the plane in `values`. A read that most threads skip costs less than a choice.
  __device__ __forceinline__ void restore_sides(const Column& column, const SharedStorage& storage,
                                                int age) {
    const Rows& rows = storage.planes[slot_behind(age)];
#pragma unroll
    for (int at = 0; at < Column::cells; ++at) {
      const Cell cell = Column::cell(at);
      if (!column.updates(at)) {
        values[0][at] = *static_cast<const volatile Real*>(&rows[0][cell.y][own_place(cell.x)]);
      }
    }
  }

  /// Hands `values` to the next warp or to memory, once this warp's steps have been through them.
  __device__ __forceinline__ void hand_over(const Column& column, SharedStorage& storage,
                                            const Results& results) {
    if constexpr (has_handover) {
      Rows& rows = storage.planes[handover_slot(column.warp_in_pipeline(), column.round)];
#pragma unroll
      for (int at = 0; at < (Column::pipeline_warps > 1 ? inputs : outputs) * Column::cells;
           at += run) {
        const Cell cell = Column::cell(at % Column::cells);
        *reinterpret_cast<Pack<Real, run>*>(&rows[at / Column::cells][cell.y][own_place(cell.x)]) =
            pack_of<run>(values[at / Column::cells] + at % Column::cells);
      }
    } else {
#pragma unroll
      for (int at = 0; at < outputs * Column::packs; ++at) {
        const int channel = at / Column::packs, pack = at % Column::packs;
        column.store(results[channel], 0, pack,
                     pack_of<Column::pack>(values[channel] + pack * Column::pack));
      }
    }
  }

  __device__ __forceinline__ void finish(const Column& column, SharedStorage& storage,
                                         const Results& results) {
    synchronize();
    flush(column, storage, results);
  }

  typename Column::Plane values[channels];

 private:
  static __device__ __forceinline__ void synchronize() {
    if constexpr (Column::pipeline_warps > 1) {
      __syncthreads();
    } else if constexpr (has_handover) {
      __syncwarp();
    }
  }

  __device__ int slot_behind(int age) const { return slot_ - age + (slot_ < age ? slots : 0); }

  static __device__ int handover_slot(int warp, unsigned round) {
    return slots + 2 * warp + round % 2;
  }

  static __device__ int own_place(int x) {
    return threadIdx.x % (X::threads * Y::threads) * pitch + x;
  }

  static __device__ __forceinline__ Whole* pack_in(Rows& rows, int channel, int at) {
    const Cell cell = Column::cell_of_pack(at);
    const unsigned x = Column::has_pack(at) ? cell.x : 0;
    const unsigned thread = threadIdx.x / Column::row_threads * X::threads + x / X::cells;
    return reinterpret_cast<Whole*>(&rows[channel][cell.y][thread * pitch + x % X::cells]);
  }

  static __device__ __forceinline__ void flush(const Column& column, SharedStorage& storage,
                                               const Results& results) {
    if constexpr (has_handover) {
      Rows& rows = storage.planes[handover_slot(Column::pipeline_warps - 1, column.round + 1)];
#pragma unroll
      for (int at = 0; at < outputs * Column::packs; ++at) {
        const int channel = at / Column::packs, pack = at % Column::packs;
        column.store(results[channel], 1, pack, *pack_in(rows, channel, pack));
      }
    }
  }

  __device__ __forceinline__ void fetch(const Column& column, Rows& rows, const Fields& fields,
                                        int front) {
    const Index offset = column.offset_of_plane(plane_);
#pragma unroll
    for (int at = 0; at < inputs * Column::packs; ++at) {
      const int channel = at / Column::packs, pack = at % Column::packs;
      if (front < column.last && Column::has_pack(pack)) {
        start_copy(fields[channel] + (offset + column.offsets[pack]), pack_in(rows, channel, pack));
      }
    }
    plane_ = column.moved(plane_, 1);
    commit_copies();
  }

  int plane_;
  int slot_ = slots - 1;
};
