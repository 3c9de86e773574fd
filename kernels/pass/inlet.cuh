/// Brings the state's planes from memory, `ahead` of their use. They wait in shared memory, where
/// they take no registers. Each thread reads only what it fetched itself, so there is no barrier.
template <class Column, int channels, int ahead>
class Inlet {
  using Real = typename Column::Real;
  using Whole = Pack<Real, Column::pack>;

 public:
  struct Room {
    Whole packs[ahead + 1][channels][Column::packs][Column::threads];
  };

  using Fields = const Real* const[channels];

  __device__ Inlet(const Column& column, Room& room, const Fields& fields) : plane_{column.plane} {
#pragma unroll
    for (int early = 0; early < ahead; ++early) {
      fetch(column, room, fields, early, column.front + early);
    }
  }

  /// Waits for the column's front plane.
  __device__ __forceinline__ void advance(const Column& column, Room& room, const Fields& fields) {
    fetch(column, room, fields, slot_, column.front + ahead);
    slot_ = slot_ == ahead ? 0 : slot_ + 1;
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(ahead) : "memory");
#endif
  }

  __device__ __forceinline__ void take(const Room& room, int channel,
                                       typename Column::Plane& values) const {
#pragma unroll
    for (int at = 0; at < Column::cells; ++at) {
      values[at] =
          read_lane(&room.packs[slot_][channel][at / Column::pack][threadIdx.x], at % Column::pack);
    }
  }

 private:
  __device__ __forceinline__ void fetch(const Column& column, Room& room, const Fields& fields,
                                        int slot, int front) {
    if (front < column.last) {
      const auto offset = column.offset_of_plane(plane_);
#pragma unroll
      for (int channel = 0; channel < channels; ++channel) {
#pragma unroll
        for (int at = 0; at < Column::packs; ++at) {
          copy(fields[channel] + (offset + column.offsets[at]),
               &room.packs[slot][channel][at][threadIdx.x]);
        }
      }
    }
    plane_ = column.moved(plane_, 1);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;");
#endif
  }

  // A thread with several packs in a row leaves gaps, which the L1 cache then fills for the next.
  static __device__ __forceinline__ void copy(const Real* from, Whole* to) {
#if __CUDA_ARCH__ >= 800
    const auto address = unsigned(__cvta_generic_to_shared(to));
    if constexpr (sizeof(Whole) == 16 && Column::X::cells == Column::pack) {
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
