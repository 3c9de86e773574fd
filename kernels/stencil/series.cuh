/// The step at which a launch begins.
struct Clock {
  __device__ long long now() const { return step + (start != nullptr ? *start : 0); }

  long long step;
  const long long* start;  // In a graph, `step` counts from the number that is there.
  long long row;           // The first step's row in the tables of a pass.
};

/// An array with a row for each step. Steps past its end, which a pass or the tuner may go through
/// to no effect, take its last row.
template <class T>
struct Series {
  __device__ T& at(long long step, long long point = 0) const {
    return data[(step < rows ? step : rows - 1) * row_stride + point * point_stride];
  }

  T* data;
  long long rows, row_stride, point_stride;
};
