// Kernels with a thread for each point, or for each of its corners. Axis x has the least stride.

constexpr int point_threads = 128;

__device__ inline long long point_thread() {
  return 1LL * blockIdx.x * point_threads + threadIdx.x;
}

struct Bounds {
  __device__ bool has(const long long (&cell)[3]) const {
    return cell[0] >= begin[0] && cell[0] < end[0] && cell[1] >= begin[1] && cell[1] < end[1] &&
           cell[2] >= begin[2] && cell[2] < end[2];
  }

  long long begin[3], end[3];
};

struct Corner {
  long long cell[3];
  double weight;  // If it is 0, the cell may not exist.
};

/// Where a point is. One of whole numbers has a single corner.
template <int rank, int Corners>
struct Position {
  static constexpr int corners = Corners;

  /// It is false for a NaN.
  __device__ bool is_within(const Bounds& bounds) const {
    bool is_inside = true;
    for (int axis = 0; axis < rank; ++axis) {
      is_inside = is_inside && at[axis] >= bounds.begin[axis] && at[axis] <= bounds.end[axis] - 1;
    }
    return is_inside;
  }

  /// The point must be within some array.
  __device__ Corner corner(int number) const {
    Corner own{{0, 0, 0}, 1};
    for (int axis = 0; axis < rank; ++axis) {
      const double fraction = at[axis] - floor(at[axis]);
      const bool is_high = number >> axis & 1;
      own.cell[axis] = (long long)at[axis] + is_high;
      own.weight *= is_high ? fraction : 1 - fraction;
    }
    return own;
  }

  double at[rank];
};

template <class T, int rank>
struct Points {
  static constexpr int corners = T(0.5) == 0 ? 1 : 1 << rank;

  __device__ Position<rank, corners> operator[](long long point) const {
    Position<rank, corners> position;
    for (int axis = 0; axis < rank; ++axis) {
      position.at[axis] = double(data[point * stride + offsets[axis]]);
    }
    return position;
  }

  const T* data;
  long long count, stride;
  long long offsets[3];  // Of its coordinates along x, y and z.
};

/// One component of a field.
template <class T>
struct Cells {
  __device__ T& operator[](const long long (&cell)[3]) const {
    return data[cell[0] * stride[0] + cell[1] * stride[1] + cell[2] * stride[2]];
  }

  T* data;
  long long stride[3];
  Bounds bounds;
};

/// The cells that a pass has copied to a table at one step.
template <class Real>
struct TableCells {
  __device__ Real operator[](const long long (&cell)[3]) const {
    return table.at(row, table.index.key_of(cell[0], cell[1], cell[2]));
  }

  const Table<Real>& table;
  long long row;
};

/// A field at a point. Its cells are in `inside` within the box, and else in `rim`.
template <class Value, class Place, class Inside, class T>
__device__ Value gather(const Place& position, const Bounds& box, const Inside& inside,
                        const Cells<T>& rim) {
  if (!position.is_within(rim.bounds)) {
    return Value(__longlong_as_double(0x7ff8000000000000));
  }
  Value total = Value(-0.0);
  for (int number = 0; number < Place::corners; ++number) {
    if (const Corner corner = position.corner(number); corner.weight != 0) {
      total += Value(corner.weight) *
               (box.has(corner.cell) ? Value(inside[corner.cell]) : Value(rim[corner.cell]));
    }
  }
  return total;
}

/// The entries of one cell. Of the threads that have those, only the first finds that it `exists`.
template <class Set>
class EntriesOfCell {
 public:
  __device__ EntriesOfCell(const Set& points, const PointIndex& index, long long first)
      : key{index.entries[first].key},
        exists{key != no_key && (first == 0 || index.entries[first - 1].key != key)},
        points_{points},
        index_{index},
        first_{first} {}

  __device__ Corner corner() const { return corner_of(first_); }

  /// With `adds`, the weighted sum of `amount_of` each point, in their order. Without, the amount
  /// of the last point.
  template <class Value, bool adds, class Amount>
  __device__ Value total(const Amount& amount_of) const {
    Value sum = Value(-0.0);
    for (long long at = first_; at < index_.count && index_.entries[at].key == key; ++at) {
      const Value amount = amount_of(index_.entries[at].number / Set::corners);
      sum = adds ? sum + Value(corner_of(at).weight) * amount : amount;
    }
    return sum;
  }

  const long long key;
  const bool exists;

 private:
  __device__ Corner corner_of(long long at) const {
    const long long number = index_.entries[at].number;
    return points_[number / Set::corners].corner(int(number % Set::corners));
  }

  const Set& points_;
  const PointIndex& index_;
  long long first_;
};
