/// Brings the inputs' planes from memory, `ahead` of their use, and takes the outputs back. They
/// wait in shared memory, where they take no registers. There a row also changes hands: threads
/// take turns along it in memory, each has one run of it in registers, and each warp of a pipeline
/// passes it to the next. A resident tile has one plane, and so none ahead. The last `behind`
/// planes stay there, for `restore_sides`.
template <class Column, int inputs, int outputs, int ahead, int behind>
class Inlet {
  using Real = typename Column::Real;
  using Index = typename Column::Index;
  using X = typename Column::X;
  using Y = typename Column::Y;
  using Whole = Pack<Real, Column::pack>;
  static constexpr int channels = inputs > outputs ? inputs : outputs > 0 ? outputs : 1;
  static constexpr int wide = 16 / sizeof(Real), run = X::cells % wide == 0 ? wide : 1;
  static constexpr bool changes_hands = X::cells != Column::pack || Column::stages > 1;
  static constexpr int slots = behind + 1 + ahead;
  /// An odd count of runs keeps the lanes in different banks.
  static constexpr int pitch = X::cells % (2 * wide) == 0 ? X::cells + wide : X::cells;
  using Rows = Real[channels][Y::cells][Y::threads * X::threads * pitch];

 public:
  using Fields = const Real* const[channels];
  using Results = Real* const[channels];

  /// A ring of planes from memory, and then two for what each stage makes.
  struct alignas(16) Room {
    Rows planes[slots + (changes_hands ? 2 * Column::stages : 0)];
  };

  __device__ Inlet(const Column& column, Room& room, const Fields& fields) : plane_{column.plane} {
#pragma unroll
    for (int early = 0; early < (ahead > 0 ? ahead : 1); ++early) {
      fetch(column, room.planes[early], fields, column.front + early);
    }
  }

  /// Waits for the column's front plane, and meanwhile stores the last one that was finished.
  __device__ __forceinline__ void advance(const Column& column, Room& room, const Fields& fields,
                                          const Results& results) {
    await_copies<(ahead > 0 ? ahead - 1 : 0)>();
    meet();
    Rows& spent = room.planes[slot_behind(behind)];
    slot_ = slot_ == slots - 1 ? 0 : slot_ + 1;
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
    if constexpr (ahead > 0) {
      flush(column, room, results);
      fetch(column, spent, fields, column.front + ahead);
    }
  }

  /// Gives the cells beside the box their values from memory again, which no step changes. `age` is
  /// that of the plane in `values`. A read that most threads skip costs less than a choice.
  __device__ __forceinline__ void restore_sides(const Column& column, const Room& room, int age) {
    const Rows& rows = room.planes[slot_behind(age)];
#pragma unroll
    for (int at = 0; at < Column::cells; ++at) {
      const Cell cell = Column::cell(at);
      if (!column.updates(at)) {
        values[0][at] = *static_cast<const volatile Real*>(&rows[0][cell.y][own_place(cell.x)]);
      }
    }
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

  __device__ int slot_behind(int age) const { return slot_ - age + (slot_ < age ? slots : 0); }

  static __device__ int link(int stage, unsigned round) { return slots + 2 * stage + round % 2; }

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
      if (front < column.last && Column::has_pack(pack)) {
        start_copy(fields[channel] + (offset + column.offsets[pack]), pack_in(rows, channel, pack));
      }
    }
    plane_ = column.moved(plane_, 1);
    group_copies();
  }

  int plane_;
  int slot_ = slots - 1;
};
