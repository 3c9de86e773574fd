/// One time step at one plane, which is `Lag` planes behind the one that the step takes in.
template <class ColumnType, Edges edges, int Lag = ColumnType::lag>
struct Step {
  using Column = ColumnType;
  using X = typename Column::X;
  using Y = typename Column::Y;
  using Z = typename Column::Z;
  static constexpr int lag = Lag;

  __device__ explicit Step(const Column& of)
      : column{of}, plane{of.moved(of.warp_plane, -Column::lag)} {}

  /// The time step `whole` as one of its earlier stages sees it, with a smaller lag.
  __device__ Step(const Column& of, const Step<Column, edges>& whole)
      : column{of}, plane{of.moved(whole.plane, Column::lag - lag)}, number{whole.number} {}

  __device__ void move_on() {
    ++number;
    plane = column.moved(plane, -Column::lag);
  }

  /// Whether it updates any cells of the plane that is `ahead` of its own.
  __device__ __forceinline__ bool updates_plane(int ahead) const {
    const PassGrid& grid = column.grid;
    const int z = column.moved(plane, ahead);
    return (edges != Edges::all) |
           ((number < grid.steps) & (z >= grid.begin[2]) & (z < grid.end[2]));
  }

  /// Whether it updates the cell `at` of the plane that is `ahead` of its own.
  __device__ __forceinline__ bool updates(int at, int ahead = 0) const {
    return edges == Edges::none || (column.updates(at) & updates_plane(ahead));
  }

  /// Whether the launch is to take this step at all.
  __device__ bool is_due() const { return number < column.grid.steps; }

  /// A bit for each of the thread's cells that it updates, and no other block does.
  __device__ unsigned own_cells() const {
    const int unwrapped = column.front - Column::warp_in_pipeline() - number * Column::lag - lag;
    return is_due() ? column.template own_cells<true>(unwrapped) : 0;
  }

  template <int axis>
  __device__ long long index(Cell cell) const {
    const int own = position<axis>(cell);
    return axis == 2   ? own
           : axis == 0 ? inside<X>(own, column.grid.extent[0])
                       : inside<Y>(own, column.grid.extent[1]);
  }

  /// A neighbour from `source`, or what the rules put in its place. Where several axes are outside,
  /// the array's first axis decides.
  template <class Value, int order = 0, class Source, class Rule>
  __device__ __forceinline__ Value read(const Source& source, const Rule& rule, Cell cell,
                                        Cell offset) const {
    if constexpr (order == 3 || edges == Edges::none) {
      return Value(source.at(*this, {cell.x + offset.x, cell.y + offset.y, offset.z}));
    } else if constexpr (order == X::order) {
      return read_along<Value, typename Rule::X, 0>(source, rule, cell, offset, offset.x);
    } else if constexpr (order == Y::order) {
      return read_along<Value, typename Rule::Y, 1>(source, rule, cell, offset, offset.y);
    } else if constexpr (edges == Edges::sides) {
      return read<Value, order + 1>(source, rule, cell, offset);
    } else {
      return read_along<Value, typename Rule::Z, 2>(source, rule, cell, offset, offset.z);
    }
  }

  const Column& column;
  int plane;  // The plane that it writes.
  int number = Column::warp_in_pipeline() * Column::warp_depth;

 private:
  template <int axis>
  __device__ int position(Cell cell) const {
    return axis == 0 ? column.start[0] + cell.x : axis == 1 ? column.start[1] + cell.y : plane;
  }

  /// Whether a read from that cell can pass the low or the high side.
  template <int axis>
  static __device__ constexpr bool is_near(bool is_low, Cell cell) {
    using EdgeCellsX = typename Column::EdgeCellsX;
    using EdgeCellsY = typename Column::EdgeCellsY;
    return axis == 0
               ? (is_low ? EdgeCellsX::has_low(cell.x) : EdgeCellsX::has_high(cell.x, X::cells))
           : axis == 1
               ? (is_low ? EdgeCellsY::has_low(cell.y) : EdgeCellsY::has_high(cell.y, Y::cells))
               : true;
  }

  static __device__ constexpr bool folds(Boundary side) {
    return reflects(side) || side == Boundary::mirror || side == Boundary::nearest;
  }

  // At a given gap from the edge, the image of a neighbour is another neighbour at a fixed offset.
  template <class Value, class A, int axis, class Source, class Rule>
  __device__ __forceinline__ Value read_along(const Source& source, const Rule& rule, Cell cell,
                                              Cell offset, int distance) const {
    const int own = position<axis>(cell), extent = column.grid.extent[axis];
    const Boundary side = distance < 0 ? A::low : A::high;
    const int reach = distance < 0 ? -distance : distance;
    Value value = read<Value, A::order + 1>(source, rule, cell, offset);
    if (!is_near<axis>(distance < 0, cell)) {
      return value;
    }
    if constexpr (folds(A::low) || folds(A::high)) {
#pragma unroll
      for (int gap = 0; gap < (folds(side) ? reach : 0); ++gap) {
        const int image = side == Boundary::nearest ? 0 : reach - gap - reflects(side);
        const int moved = distance < 0 ? image - gap : gap - image;
        Value other =
            read<Value, A::order + 1>(source, rule, cell,
                                      {axis == 0 ? moved : offset.x, axis == 1 ? moved : offset.y,
                                       axis == 2 ? moved : offset.z});
        if constexpr (A::has_odd) {
          other = side == Boundary::odd ? -other : other;
        }
        value = own == (distance < 0 ? gap : extent - 1 - gap) ? other : value;
      }
    }
    // A running sum reads each plane as it arrives, whichever side of a cell it will be on.
    if (A::low == Boundary::constant && (distance < 0 || axis == 2)) {
      value = own + distance < 0 ? Value(rule.constants[axis][0]) : value;
    }
    if (A::high == Boundary::constant && (distance > 0 || axis == 2)) {
      value = own + distance >= extent ? Value(rule.constants[axis][1]) : value;
    }
    return value;
  }
};
