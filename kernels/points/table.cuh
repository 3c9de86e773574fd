// Points are sorted by their cells, so that those which coincide can be added in a fixed order. A
// cell's key is its place in the grid, with x fastest, and rows that are padded to 32 cells.

/// One corner of one point: its number is that of the point times the corners, plus its own.
struct Entry {
  long long key, number;
};

/// The key of a corner that is outside the box, or has no weight.
constexpr long long no_key = 0x7fffffffffffffff;

/// A run of 32 cells, with a bit for each that has a point, and the first entry of those.
struct Word {
  unsigned cells, first;
};

/// The sorted corners of a set. Only a pass needs `words` and `gaps`.
struct PointIndex {
  /// Moves the pointers to another grid of a batch.
  __device__ void move(long long item) {
    entries += item * count;
    words += item * word_count;
    gaps += item * plane_count;
  }

  __device__ long long key_of(long long x, long long y, long long z) const {
    return (z * rows + y) * pitch + x;
  }

  /// A number below `count` that no other cell with a point has.
  __device__ unsigned slot_of(long long key) const {
    const Word word = words[key >> 5];
    return word.first + __popc(word.cells & ((1U << (key & 31)) - 1));
  }

  Entry* entries;
  Word* words;
  // By plane of the slowest axis: the distance to the next with a point, going round at the end.
  int* gaps;
  long long count, word_count, plane_count;
  long long pitch, rows;
};

/// What a pass adds to the cells of some points, or finds there: a row for each of many steps.
template <class Real>
struct Table {
  __device__ void move(long long item) {
    index.move(item);
    values += item * rows * index.count;
  }

  __device__ Real& at(long long row, long long key) const {
    return values[row * index.count + index.slot_of(key)];
  }

  PointIndex index;
  Real* values;
  long long rows;
};
