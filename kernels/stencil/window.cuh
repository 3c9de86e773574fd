/// Chooses an index after both have been computed. A conditional expression would put them in
/// branches.
template <class Flag, class Index>
__device__ __forceinline__ Index either(Flag is_first, Index first, Index second) {
  return is_first ? first : second;
}

/// A tile's view of the fields of one layout and rule. Where a tile has several cells along x,
/// every row is a whole number of aligned packs of that size.
///
/// Along x, a thread reads its own pack and those on either side that the stencil reaches:
///
///     x ->   | side | own cells | side |
///
/// `x_stride` is 1; or 0 for fields that are broadcast along x; or -1 if it is not known. A cell is
/// a run of `lanes` values where its components or its parts lie side by side.
template <class Tile, class Rule, int x_stride>
class Window {
  using Index = typename Tile::Index;
  using X = typename Rule::X;
  static constexpr int width = X::cells;

  // These rules take a pack outside to a whole pack inside, which one instruction then reads.
  static __device__ constexpr bool keeps_packs(Boundary rule) {
    return rule != Boundary::mirror && rule != Boundary::nearest;
  }
  static constexpr bool packs_before = X::before > 1 && keeps_packs(X::low);
  static constexpr bool packs_after = X::after > 1 && keeps_packs(X::high);
  /// The size of the packs on either side of the tile's own.
  static constexpr int side = X::before <= 2 && X::after <= 2 && width > 2 ? 2 : width;
  static constexpr int before = (X::before + side - 1) / side * side;
  static constexpr int after = (X::after + side - 1) / side * side;

 public:
  __device__ Window(const Tile& tile, const Layout& layout, const Rule& rule)
      : tile_{tile},
        layout_{layout},
        rule_{rule},
        x_{tile.start[0], Index(layout.extent[0]),
           x_stride < 0 ? Index(layout.stride[0]) : x_stride},
        y_{tile.start[1], Index(layout.extent[1]), Index(layout.stride[1])},
        z_{tile.start[2], Index(layout.extent[2]), Index(layout.stride[2])} {}

  template <class Value, int lanes = 1, int lane = 0, class T>
  __device__ __forceinline__ Value load(const T* field, int component, Cell cell,
                                        Cell offset) const {
    const Cell at{cell.x + offset.x, cell.y + offset.y, cell.z + offset.z};
    Value value;
    if constexpr (width == 1 || x_stride == 0) {
      const T* const own = cell_at<lanes>(field, row(component, at) + x_.offset(0));
      value = Value(cell_at<lanes>(own, x_.offset(at.x) - x_.offset(0))[lane]);
    } else {
      value = Value(load_from_row<lanes, lane>(field, row(component, at), at.x));
    }
    return apply_rules(value, at, offset);
  }

  /// The index of a value near a tile of one cell.
  template <int lanes>
  __device__ __forceinline__ Index place(int component, int lane, Cell offset) const {
    return (row(component, offset) + x_.offset(offset.x)) * lanes + lane;
  }

  /// A sector that is written in part must first be read, which holds up the cache if it is left
  /// until then.
  template <class T>
  __device__ __forceinline__ void prefetch_edges(T* field, int component) const {
    if (tile_.count[0] > 0 && !(tile_.covers_x(0) && tile_.covers_x(width - 1))) {
#pragma unroll
      for (int at = 0; at < Tile::cells; at += width) {
        if (tile_.covers_row(Tile::cell(at))) {
          prefetch(first_of_row<1>(field, component, at));
        }
      }
    }
  }

  template <int lanes = 1, class T>
  __device__ __forceinline__ void store(T* field, int component,
                                        const T (&values)[Tile::cells * lanes]) const {
    if (tile_.covers_x(0) && tile_.covers_x(width - 1)) {
#pragma unroll
      for (int at = 0; at < Tile::cells; at += width) {
        if (tile_.covers_row(Tile::cell(at))) {
          // Only a row of packs is known to be aligned.
          constexpr int run = width > 1 ? width * lanes : 1;
#pragma unroll
          for (int part = 0; part < width * lanes; part += run) {
            write_run<run>(first_of_row<lanes>(field, component, at) + part,
                           values + at * lanes + part);
          }
        }
      }
    } else if constexpr (width == 4 && lanes == 1) {
#pragma unroll
      for (int at = 0; at < Tile::cells; at += 2) {
        T* const pair = first_of_row<1>(field, component, at) + at % width;
        const bool has_first = tile_.covers(Tile::cell(at));
        const bool has_second = tile_.covers(Tile::cell(at + 1));
        if (has_first && has_second) {
          write_run<2>(pair, values + at);
        } else if (has_first) {
          pair[0] = values[at];
        } else if (has_second) {
          pair[1] = values[at + 1];
        }
      }
    } else if (width > 1) {
#pragma unroll
      for (int at = 0; at < Tile::cells * lanes; ++at) {
        if (tile_.covers(Tile::cell(at / lanes))) {
          first_of_row<lanes>(field, component, at / lanes)[at % (width * lanes)] = values[at];
        }
      }
    }
  }

  /// Stores one lane of each cell, and leaves the others as they are.
  template <int lanes, int lane, class T>
  __device__ __forceinline__ void store_lane(T* field, int component,
                                             const T (&values)[Tile::cells]) const {
#pragma unroll
    for (int at = 0; at < Tile::cells; ++at) {
      if (tile_.covers(Tile::cell(at))) {
        first_of_row<lanes>(field, component, at)[at % width * lanes + lane] = values[at];
      }
    }
  }

  /// Applies the rules that change values, constant and odd. Where several axes are outside, the
  /// array's first axis decides.
  template <class Value>
  __device__ __forceinline__ Value apply_rules(Value value, Cell at, Cell offset) const {
    if constexpr (X::changes_values || Rule::Y::changes_values || Rule::Z::changes_values) {
      value =
          apply_rule<0>(apply_rule<1>(apply_rule<2>(value, at, offset), at, offset), at, offset);
    }
    return value;
  }

  /// Goes on to the plane that a marched tile has come to.
  __device__ __forceinline__ void follow() {
    z_ = {tile_.start[2], Index(layout_.extent[2]), Index(layout_.stride[2]), true};
  }

 protected:
  __device__ Index row(int component, Cell cell) const {
    return component * Index(layout_.component_stride) + z_.offset(cell.z) + y_.offset(cell.y);
  }

 private:
  template <int order, class Value>
  __device__ __forceinline__ Value apply_rule(Value value, Cell at, Cell offset) const {
    if constexpr (order == X::order) {
      return offset.x != 0 ? x_.apply_rule(value, at.x, rule_.constants[0]) : value;
    } else if constexpr (order == Rule::Y::order) {
      return offset.y != 0 ? y_.apply_rule(value, at.y, rule_.constants[1]) : value;
    } else {
      return offset.z != 0 ? z_.apply_rule(value, at.z, rule_.constants[2]) : value;
    }
  }

  template <int lanes, class T>
  __device__ __forceinline__ T* first_of_row(T* field, int component, int at) const {
    return cell_at<lanes>(field, row(component, Tile::cell(at)) + x_.offset(0));
  }

  template <int lanes, int part, class T>
  __device__ __forceinline__ T load_from_row(const T* field, Index row, int x) const {
    if ((x < 0 && !packs_before) || (x >= width && !packs_after)) {
      return cell_at<lanes>(field, row + x_.offset(x))[part];
    }
    if (x >= 0 && x < width) {
      return read_run<width * lanes>(cell_at<lanes>(field, row + x_.offset(0)), x * lanes + part);
    }
    const int lane = (x + before) % side;
    const Index first = x_.offset(x - lane);
    const T* const pack = cell_at<lanes>(field, row + (first & -side));
    // A reflection reverses the pack, and leaves its first cell at the end.
    const bool is_reflected =
        (reflects(X::low) && x_.is_below(x - lane)) || (reflects(X::high) && x_.is_above(x - lane));
    T value = read_run<side * lanes>(pack, lane * lanes + part);
    const T opposite = read_run<side * lanes>(pack, (side - 1 - lane) * lanes + part);
    if (reflects(X::low) || reflects(X::high)) {
      materialise(
          value);  // Else the choice becomes a shift of the whole pack, in many instructions.
    }
    return is_reflected && (first & 1) ? opposite : value;
  }

  const Tile& tile_;
  const Layout& layout_;
  const Rule& rule_;
  Line<Index, X, before, after> x_;
  Line<Index, typename Rule::Y> y_;
  Line<Index, typename Rule::Z> z_;
};
