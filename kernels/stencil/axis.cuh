enum class Boundary { ghost, reflect, mirror, nearest, wrap, constant };

/// A cell's place in its tile, or an offset from that.
struct Cell {
  int x, y, z;
};

template <int Cells, int Threads, int Before, int After, Boundary Low, Boundary High, int Order>
struct Axis {
  static constexpr int cells = Cells, threads = Threads, before = Before, after = After;
  static constexpr Boundary low = Low, high = High;
  static constexpr bool has_constant = Low == Boundary::constant || High == Boundary::constant;
  static constexpr int order = Order;  // Its place among the array's own axes.
};
