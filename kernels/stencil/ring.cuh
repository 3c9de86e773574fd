// A deep tile is marched through along z, a plane in each round. A field's planes come with their
// halo into a ring in shared memory, some rounds before they are needed. A thread takes each value
// from there once, and then moves it from register to register. For a star of radius 2:
//
//     z ->                   . . . . # . . . .      # is written in this round
//     in the ring                    r r r ~ ~      ~ is on its way
//     a thread's own cells       o o o o o
//     the cells around them          a

/// A tile that is one plane deep at a time. It begins `warm_up` planes early, to fill its
/// registers.
template <class Tile, int warm_up>
struct MarchedTile : Tile {
  using Index = typename Tile::Index;

  __device__ explicit MarchedTile(const SweepGrid& grid) : Tile{grid} {
    const Index origin = Index(grid.origin[2]), end = Index(grid.end[2]);
    first = origin + (this->start[2] - origin) * Index(grid.length);
    last = end - first < Index(grid.length) ? end : first + Index(grid.length);
    this->start[2] = first - warm_up - 1;
    move_on();
  }

  __device__ bool has_planes() const { return this->start[2] < last; }

  __device__ void move_on() {
    ++this->start[2];
    this->count[2] = this->start[2] >= first && this->start[2] < last;
  }

  Index first, last;
};

/// How far a field is read before and after a cell.
template <int Before, int After>
struct Reach {
  static constexpr int before = Before, after = After, both = Before + After;
};

/// One field's ring in shared memory, and a thread's registers for it. `Around` is the reach along
/// z of those reads that also go along x or y.
template <class Tile, class Rule, class T, class AlongX, class AlongY, class AlongZ, class Around,
          int ahead>
class Ring {
  using Index = typename Tile::Index;
  using X = typename Rule::X;
  using Y = typename Rule::Y;
  using Z = typename Rule::Z;
  static constexpr int width = X::cells;
  using Whole = Pack<T, width>;
  static constexpr int left = (AlongX::before + width - 1) / width;  // In packs, as is `pitch`.
  static constexpr int pitch = left + X::threads + (AlongX::after + width - 1) / width;
  static constexpr int packs = pitch * (Y::threads * Y::cells + AlongY::both);
  static constexpr int turns = (packs + Tile::threads - 1) / Tile::threads;
  static constexpr int delay = AlongZ::after - Around::after, slots = delay + 1 + ahead;

  /// Whether a rule maps a pack outside the array to cells that one load cannot read in order.
  static __device__ constexpr bool breaks_packs(Boundary rule) {
    return width > 1 && (reflects(rule) || rule == Boundary::mirror || rule == Boundary::nearest);
  }

 public:
  struct alignas(16) SharedStorage {
    Whole planes[slots][packs];
  };

  __device__ Ring(const Tile& tile, const Layout& layout, const T* field, int component,
                  SharedStorage& storage)
      : tile_{tile},
        layout_{layout},
        storage_{storage},
        field_{field + component * Index(layout.component_stride)},
        plane_{tile.start[2] + AlongZ::after} {
    const int thread_x = threadIdx.x % X::threads, thread_y = threadIdx.x / X::threads;
    own_place_ = (AlongY::before + thread_y * Y::cells) * pitch + left + thread_x;
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int place = turn * Tile::threads + threadIdx.x;
      const Index y = tile.start[1] - thread_y * Y::cells - AlongY::before + place / pitch;
      find_pack(turn, tile.start[0] + (place % pitch - left - thread_x) * width);
      offsets_[turn] += inside<Y>(y, 1) * Index(layout.stride[1]);
    }
  }

  /// Starts to copy the next plane, if any cell needs it. It takes the place of one that was last
  /// read in the round before, so a `__syncthreads()` must have come since.
  __device__ __forceinline__ void fetch() {
    const bool is_needed =
        plane_ >= tile_.first - AlongZ::before && plane_ < tile_.last + AlongZ::after;
    const Index plane = inside<Z>(plane_, 2) * Index(layout_.stride[2]);
#pragma unroll
    for (int turn = 0; turn < turns; ++turn) {
      const int place = turn * Tile::threads + threadIdx.x;
      if (is_needed && ((turn + 1) * Tile::threads <= packs || place < packs)) {
        Index offset = plane + offsets_[turn];
        materialise(offset);  // Else the compiler keeps 64 bits of each offset.
        copy_pack(turn, field_ + offset, storage_.planes[slot_][place]);
      }
    }
    ++plane_;
    slot_ = slot_ == slots - 1 ? 0 : slot_ + 1;
  }

  /// Takes in the plane that has arrived, after this round's `fetch`.
  __device__ __forceinline__ void advance() {
    const Whole* const newest = plane_behind(ahead + 1);
    const Whole* const around = plane_behind(slots);
#pragma unroll
    for (int y = -AlongY::before; y < Y::cells + AlongY::after; ++y) {
#pragma unroll
      for (int x = -AlongX::before; x < width + AlongX::after; ++x) {
        const int from_left = x + left * width, place = y * pitch + from_left / width - left;
        if (is_own(x, y)) {
          push(own_[y][x], read_lane(newest + place, x));
        } else {
          push(around_[AlongY::before + y][AlongX::before + x],
               read_lane(around + place, from_left % width));
        }
      }
    }
  }

  template <class Window>
  __device__ __forceinline__ T load(const Window& window, Cell cell, Cell offset) const {
    const Cell at{cell.x + offset.x, cell.y + offset.y, offset.z};
    return window.apply_rules(
        is_own(at.x, at.y)
            ? own_[at.y][at.x][AlongZ::after - at.z]
            : around_[AlongY::before + at.y][AlongX::before + at.x][Around::after - at.z],
        at, offset);
  }

 private:
  static __device__ constexpr bool is_own(int x, int y) {
    return x >= 0 && x < width && y >= 0 && y < Y::cells;
  }

  template <int ages>
  static __device__ __forceinline__ void push(T (&values)[ages], T newest) {
#pragma unroll
    for (int age = ages - 1; age > 0; --age) {
      values[age] = values[age - 1];
    }
    values[0] = newest;
  }

  /// The thread's place in the plane that was fetched so many rounds ago.
  __device__ const Whole* plane_behind(int rounds) const {
    return storage_.planes[slot_ - rounds + (slot_ < rounds ? slots : 0)] + own_place_;
  }

  /// As `fold`, but with no call, which would cost the march registers.
  template <class A>
  __device__ __forceinline__ Index inside(Index index, int axis) const {
    const Index extent = Index(layout_.extent[axis]);
    const Boundary rule = A::low == A::high || index < 0 ? A::low : A::high;
    if (clamps(rule) || (rule == Boundary::mirror && extent == 1)) {
      return index < 0 ? 0 : index < extent ? index : extent - 1;
    }
    // Without this test, NVRTC warns that the loop is not reachable.
    if constexpr (!clamps(A::low) || !clamps(A::high)) {
#pragma unroll 1
      while (index < 0 || index >= extent) {
        index = rule == Boundary::wrap ? index + (index < 0 ? extent : -extent)
                : index < 0            ? -index - reflects(rule)
                                       : 2 * extent - 2 + reflects(rule) - index;
      }
    }
    return index;
  }

  __device__ __forceinline__ void find_pack(int turn, Index x) {
    const Index first = inside<X>(x, 0);
    const bool is_broken = x != first && breaks_packs(x < 0 ? X::low : X::high);
    offsets_[turn] = is_broken ? first : first & -width;
    lanes_[turn] = 0;
#pragma unroll
    for (int lane = 0; lane < width; ++lane) {
      lanes_[turn] |= is_broken ? unsigned(inside<X>(x + lane, 0) - first + width) << 8 * lane : 0;
    }
  }

  __device__ __forceinline__ void copy_pack(int turn, const T* from, Whole& to) const {
    if (lanes_[turn] == 0) {
      start_copy(from, &to);
      return;
    }
#pragma unroll
    for (int lane = 0; lane < width; ++lane) {
      start_copy(from + (int(lanes_[turn] >> 8 * lane & 0xff) - width), to.values + lane);
    }
  }

  const Tile& tile_;
  const Layout& layout_;
  SharedStorage& storage_;
  const T* field_;
  Index plane_;  // The plane that is fetched next, into `slot_`.
  int slot_ = 0;
  int own_place_;
  Index offsets_[turns];  // Within a plane, of the packs that this thread copies.
  // For a pack that a rule splits, a byte for each cell: its offset from the first, plus `width`.
  unsigned lanes_[turns];
  // The thread's own cells and those around them, by age. The compiler keeps only those that are
  // read.
  T own_[Y::cells][width][AlongZ::both + 1] = {};
  T around_[Y::cells + AlongY::both][width + AlongX::both][Around::both + 1] = {};
};
