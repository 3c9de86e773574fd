// Compile-time descriptions of a kernel's axes and boundary rules, for sweeps and passes alike.

enum class Boundary { ghost, reflect, mirror, nearest, wrap, constant, odd };

/// Whether the cells beyond an edge are those before it, in reverse.
__device__ constexpr bool reflects(Boundary rule) {
  return rule == Boundary::reflect || rule == Boundary::odd;
}

/// A cell's place in its tile, or an offset from that.
struct Cell {
  int x, y, z;
};

/// What fields of the same shape and strides share. Where a cell's components or parts lie side by
/// side, the strides count such cells.
struct Layout {
  long long extent[3];
  long long stride[3];
  long long component_stride;
};

/// One of x, y and z: the cells of a thread and the threads of a block along it, how far reads go
/// before and after a cell, and the rule at either side.
template <int Cells, int Threads, int Before, int After, Boundary Low, Boundary High, int Order>
struct Axis {
  static constexpr int cells = Cells, threads = Threads, before = Before, after = After;
  static constexpr Boundary low = Low, high = High;
  static constexpr bool has_odd = Low == Boundary::odd || High == Boundary::odd;
  static constexpr bool changes_values =
      has_odd || Low == Boundary::constant || High == Boundary::constant;
  static constexpr int order = Order;  // Its place among the array's own axes.

  template <Boundary low_side, Boundary high_side>
  using With = Axis<Cells, Threads, Before, After, low_side, high_side, Order>;
};

/// The boundary rule of some fields or temporaries.
template <class AxisX, class AxisY, class AxisZ>
struct RuleOf {
  using X = AxisX;
  using Y = AxisY;
  using Z = AxisZ;

  double constants[3][2];  // What lies beyond each side, under Boundary::constant.
};
