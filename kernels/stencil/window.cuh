// A boundary rule is applied once for each index along each axis, and not for each neighbour, so
// the tiles at the edge run the same code as the rest.

/// Where the rule takes an index that lies any distance outside.
template <Boundary rule, class Index>
__device__ __noinline__ Index fold_far(Index index, Index extent) {
  const Index period =
      rule == Boundary::wrap ? extent : 2 * extent - (rule == Boundary::mirror ? 2 : 0);
  const Index phase = period == 0 ? 0 : (index % period + period) % period;
  return phase < extent ? phase : period - phase - (rule == Boundary::reflect ? 1 : 0);
}

/// Where the rule takes an index outside. For ghost and constant, any cell that exists will do.
template <Boundary rule, class Index>
__device__ Index fold(Index index, Index extent) {
  if constexpr (rule == Boundary::wrap || rule == Boundary::reflect || rule == Boundary::mirror) {
    constexpr Index edge = rule == Boundary::reflect ? 1 : 0;
    const Index near = rule == Boundary::wrap ? (index < 0 ? index + extent : index - extent)
                       : index < 0            ? -index - edge
                                              : 2 * extent - 2 + edge - index;
    return near >= 0 && near < extent ? near : fold_far<rule>(index, extent);
  } else {
    return index < 0 ? 0 : extent - 1;
  }
}

/// The indices that a tile reads along one axis.
template <class Index, class A, int before = A::before, int after = A::after>
struct Line {
  static constexpr int size = before + A::cells + after;

  __device__ Line(Index start, Index extent, Index stride) : start_{start}, extent_{extent} {
#pragma unroll
    for (int at = 0; at < size; ++at) {
      const Index index = start + at - before;
      offsets_[at] = stride * (index < 0         ? fold<A::low>(index, extent)
                               : index >= extent ? fold<A::high>(index, extent)
                                                 : index);
    }
  }

  __device__ Index offset(int at) const { return offsets_[at + before]; }
  __device__ bool is_below(int at) const { return start_ + at < 0; }
  __device__ bool is_above(int at) const { return start_ + at >= extent_; }

  template <class Value>
  __device__ Value unless_constant(Value value, int at, const double (&constants)[2]) const {
    value = A::low == Boundary::constant && is_below(at) ? Value(constants[0]) : value;
    return A::high == Boundary::constant && is_above(at) ? Value(constants[1]) : value;
  }

 private:
  Index start_, extent_;
  Index offsets_[size];
};

template <class T, int size>
struct alignas(sizeof(T) * size < 16 ? sizeof(T) * size : 16) Pack {
  T values[size];
};

template <class T, int size>
__device__ __forceinline__ T read_lane(const Pack<T, size>* pack, int lane) {
  return pack->values[lane];
}

// Left to itself the compiler reads a pack one value at a time, and it does not merge equal reads
// in assembly. An integer of this size it both keeps whole and merges.
__device__ __forceinline__ float read_lane(const Pack<float, 4>* pack, int lane) {
  return __uint_as_float(unsigned(*reinterpret_cast<const __uint128_t*>(pack) >> (32 * lane)));
}

__device__ __forceinline__ double read_lane(const Pack<double, 2>* pack, int lane) {
  return __longlong_as_double(
      (long long)(*reinterpret_cast<const __uint128_t*>(pack) >> (64 * lane)));
}

#ifdef __CUDA_ARCH__
__device__ inline void pin(float& value) { asm volatile("" : "+f"(value)); }
__device__ inline void pin(double& value) { asm volatile("" : "+d"(value)); }
#else
template <class T>
void pin(T& /*value*/) {}
#endif

/// Keeps the reads that a tile's results need from sinking below any store, which may be to the
/// same array, or into its branch, where they would wait their turn.
template <class T, int size>
__device__ __forceinline__ void finish_reading(T (&results)[size]) {
#pragma unroll
  for (int at = 0; at < size; ++at) {
    pin(results[at]);
  }
#ifdef __CUDA_ARCH__
  asm volatile("" ::: "memory");
#endif
}

/// A tile's view of the fields of one layout. Where a tile has several cells along x, every row is
/// a whole number of aligned packs of that size.
template <class Tile, bool has_unit_stride>
class Window {
  using Index = typename Tile::Index;
  using X = typename Tile::X;
  static constexpr int width = X::cells;

  // These rules take a pack outside to a whole pack inside, which one instruction then reads.
  static __device__ constexpr bool keeps_packs(Boundary rule) {
    return rule != Boundary::mirror && rule != Boundary::nearest;
  }
  static constexpr bool packs_before = X::before > 1 && keeps_packs(X::low);
  static constexpr bool packs_after = X::after > 1 && keeps_packs(X::high);
  static constexpr int before = (X::before + width - 1) / width * width;
  static constexpr int after = (X::after + width - 1) / width * width;

 public:
  __device__ Window(const Tile& tile, const Layout& layout, const Domain& domain)
      : tile_{tile},
        layout_{layout},
        domain_{domain},
        x_{tile.start[0], Index(layout.extent[0]), has_unit_stride ? 1 : Index(layout.stride[0])},
        y_{tile.start[1], Index(layout.extent[1]), Index(layout.stride[1])},
        z_{tile.start[2], Index(layout.extent[2]), Index(layout.stride[2])} {}

  template <class Value, class T>
  __device__ __forceinline__ Value load(const T* field, int component, Cell cell,
                                        Cell offset) const {
    const Cell at{cell.x + offset.x, cell.y + offset.y, cell.z + offset.z};
    Value value;
    if constexpr (width == 1) {
      value = Value(field[row(component, at) + x_.offset(at.x)]);
    } else {
      value = Value(load_from_row(field, row(component, at), at.x));
    }
    if constexpr (X::has_constant || Tile::Y::has_constant || Tile::Z::has_constant) {
      // Where several axes are outside, the array's first has the last word.
      value = unless_constant<0>(
          unless_constant<1>(unless_constant<2>(value, at, offset), at, offset), at, offset);
    }
    return value;
  }

  template <class T>
  __device__ __forceinline__ void store(T* field, int component,
                                        const T (&values)[Tile::cells]) const {
    const bool is_whole = tile_.covers_x(0) && tile_.covers_x(width - 1);
#pragma unroll
    for (int at = 0; at < Tile::cells; at += width) {
      T* const first = field + (row(component, Tile::cell(at)) + x_.offset(0));
      const bool covered = tile_.covers_row(Tile::cell(at));
      Pack<T, width> pack;
#pragma unroll
      for (int x = 0; x < width; ++x) {
        pack.values[x] = values[at + x];
        if (width > 1 && covered && !is_whole && tile_.covers_x(x)) {
          first[x] = values[at + x];
        }
      }
      if (covered && is_whole) {
        *reinterpret_cast<Pack<T, width>*>(first) = pack;
      }
    }
  }

 private:
  __device__ Index row(int component, Cell cell) const {
    return component * Index(layout_.component_stride) + z_.offset(cell.z) + y_.offset(cell.y);
  }

  template <int order, class Value>
  __device__ __forceinline__ Value unless_constant(Value value, Cell at, Cell offset) const {
    if constexpr (order == X::order) {
      return offset.x != 0 ? x_.unless_constant(value, at.x, domain_.constants[0]) : value;
    } else if constexpr (order == Tile::Y::order) {
      return offset.y != 0 ? y_.unless_constant(value, at.y, domain_.constants[1]) : value;
    } else {
      return offset.z != 0 ? z_.unless_constant(value, at.z, domain_.constants[2]) : value;
    }
  }

  template <class T>
  __device__ __forceinline__ T load_from_row(const T* field, Index row, int x) const {
    if ((x < 0 && !packs_before) || (x >= width && !packs_after)) {
      return field[row + x_.offset(x)];
    }
    const int lane = (x + before) % width;
    const int first = x - lane;
    const auto* const pack =
        reinterpret_cast<const Pack<T, width>*>(field + (row + (x_.offset(first) & -width)));
    // A reflection reverses the pack, and leaves its first cell at the end.
    const bool may_reverse =
        first != 0 && (X::low == Boundary::reflect || X::high == Boundary::reflect);
    const bool is_reflected = (X::low == Boundary::reflect && x_.is_below(first)) ||
                              (X::high == Boundary::reflect && x_.is_above(first));
    const T value = read_lane(pack, lane);
    const T opposite = read_lane(pack, width - 1 - lane);
    return may_reverse && is_reflected && (x_.offset(first) & 1) ? opposite : value;
  }

  const Tile& tile_;
  const Layout& layout_;
  const Domain& domain_;
  Line<Index, X, before, after> x_;
  Line<Index, typename Tile::Y> y_;
  Line<Index, typename Tile::Z> z_;
};
