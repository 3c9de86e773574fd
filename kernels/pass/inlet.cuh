/// Brings the inputs' planes from memory, `ahead` of their use, and takes the outputs back. They
/// wait in shared memory, where they take no registers. There a row also changes hands: threads
/// take turns along it in memory, each has one run of it in registers, and each warp of a pipeline
/// passes it to the next.
template <class Column, int inputs, int outputs, int ahead>
class Inlet {
  using Real = typename Column::Real;
  using Index = typename Column::Index;
  using X = typename Column::X;
  using Y = typename Column::Y;
  using Whole = Pack<Real, Column::pack>;
  static constexpr int channels = inputs > outputs ? inputs : outputs > 0 ? outputs : 1;
  static constexpr int wide = 16 / sizeof(Real), run = X::cells % wide == 0 ? wide : 1;
  static constexpr bool changes_hands = X::cells != Column::pack || Column::stages > 1;
  /// An odd count of runs keeps the lanes in different banks.
  static constexpr int pitch = X::cells % (2 * wide) == 0 ? X::cells + wide : X::cells;
  using Rows = Real[channels][Y::cells][Y::threads * X::threads * pitch];

 public:
  using Fields = const Real* const[channels];
  using Results = Real* const[channels];

  /// A ring of planes from memory, and then two for what each stage makes.
  struct alignas(16) Room {
    Rows planes[ahead + 1 + (changes_hands ? 2 * Column::stages : 0)];
  };

  __device__ Inlet(const Column& column, Room& room, const Fields& fields) : plane_{column.plane} {
#pragma unroll
    for (int early = 0; early < ahead; ++early) {
      fetch(column, room.planes[early], fields, column.front + early);
    }
  }

  /// Waits for the column's front plane, and meanwhile stores the last one that was finished.
  __device__ __forceinline__ void advance(const Column& column, Room& room, const Fields& fields,
                                          const Results& results) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(ahead - 1) : "memory");
#endif
    meet();
    Rows& spent = room.planes[slot_];
    slot_ = slot_ == ahead ? 0 : slot_ + 1;
    const int stage = column.stage();
    const Rows& rows = room.planes[stage == 0 ? slot_ : link(stage - 1, column.round + 1)];
#pragma unroll
    for (int at = 0; at < inputs * Column::cells; ++at) {
      const Cell cell = Column::cell(at % Column::cells);
      values[at / Column::cells][at % Column::cells] =
          read_lane(reinterpret_cast<const Pack<Real, run>*>(
                        &rows[at / Column::cells][cell.y][own_place(cell.x / run * run)]),
                    cell.x % run);
    }
    flush(column, room, results);
    fetch(column, spent, fields, column.front + ahead);
  }

  /// Hands on `values`, once this stage's steps have been through them.
  __device__ __forceinline__ void give(const Column& column, Room& room, const Results& results) {
    if constexpr (changes_hands) {
      Rows& rows = room.planes[link(column.stage(), column.round)];
#pragma unroll
      for (int at = 0; at < (Column::stages > 1 ? inputs : outputs) * Column::cells; at += run) {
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

  __device__ __forceinline__ void finish(const Column& column, Room& room, const Results& results) {
    meet();
    flush(column, room, results);
  }

  typename Column::Plane values[channels];

 private:
  static __device__ __forceinline__ void meet() {
    if constexpr (Column::stages > 1) {
      __syncthreads();
    } else if constexpr (changes_hands) {
      __syncwarp();
    }
  }

  static __device__ int link(int stage, unsigned round) {
    return ahead + 1 + 2 * stage + round % 2;
  }

  static __device__ int own_place(int x) {
    return threadIdx.x % (X::threads * Y::threads) * pitch + x;
  }

  static __device__ __forceinline__ Whole* pack_in(Rows& rows, int channel, int at) {
    const Cell cell = Column::cell_of_pack(at);
    const unsigned x = Column::has_pack(at) ? cell.x : 0;
    const unsigned thread = threadIdx.x / Column::team * X::threads + x / X::cells;
    return reinterpret_cast<Whole*>(&rows[channel][cell.y][thread * pitch + x % X::cells]);
  }

  static __device__ __forceinline__ void flush(const Column& column, Room& room,
                                               const Results& results) {
    if constexpr (changes_hands) {
      Rows& rows = room.planes[link(Column::stages - 1, column.round + 1)];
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
      copy(front < column.last && Column::has_pack(pack),
           fields[channel] + (offset + column.offsets[pack]), pack_in(rows, channel, pack));
    }
    plane_ = column.moved(plane_, 1);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;");
#endif
  }

  static __device__ __forceinline__ void copy(bool is_wanted, const Real* from, Whole* to) {
    if (!is_wanted) {
      return;
    }
#if __CUDA_ARCH__ >= 800
    const auto address = unsigned(__cvta_generic_to_shared(to));
    if constexpr (sizeof(Whole) == 16) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(from)
                   : "memory");
    } else {
      asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(from),
                   "n"(sizeof(Whole))
                   : "memory");
    }
#else
    *to = *reinterpret_cast<const Whole*>(from);
#endif
  }

  int plane_;
  int slot_ = ahead;
};
