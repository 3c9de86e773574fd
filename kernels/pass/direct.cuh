/// An array that each thread reads or writes for itself, and not through the prefetcher: one of
/// another element or layout, or a field that each stage reads again, mostly from the L1 cache. A
/// cell is a run of `lanes` values, of which `at` reads `lane`. `x_stride` is as for a sweep's
/// `Window`.
template <class T, int x_stride, int lanes, int lane = 0>
struct Direct {
  template <class Step>
  __device__ __forceinline__ auto at(const Step& step, Cell cell) const {
    using Column = typename Step::Column;
    constexpr int pack = x_stride == 0 ? 1 : Column::pack;
    const Column& column = step.column;
    const auto plane = offset_of_plane(column, column.moved(step.plane, cell.z));
    if (cell.x < 0 || cell.x >= Column::X::cells) {
      return cell_at<lanes>(field, plane + offset_of(column, cell))[lane];
    }
    const auto first = offset_of(column, {cell.x - cell.x % pack, cell.y, 0}) & -pack;
    return read_run<pack * lanes>(cell_at<lanes>(field, plane + first),
                                  cell.x % pack * lanes + lane);
  }

  template <class Column>
  __device__ __forceinline__ void prefetch(const Column& column) const {
#ifdef __CUDA_ARCH__
    const auto plane = offset_of_plane(column, column.moved(column.plane, 2));
#pragma unroll
    for (int at = 0; x_stride != 0 && at < Column::packs; ++at) {
      Cell first = Column::cell_of_pack(at);
      first.x -= int(threadIdx.x % Column::X::threads) * Column::X::cells;
      asm volatile("prefetch.global.L2 [%0];" ::"l"(
          cell_at<lanes>(field, plane + offset_of(column, first))));
    }
#endif
  }

  /// Writes a thread's cells of the plane that has just been finished, where they are its column's.
  template <class Column, class Stored>
  __device__ __forceinline__ void store(const Column& column,
                                        const Stored (&values)[Column::cells * lanes]) const {
    constexpr int pack = Column::pack;
    constexpr unsigned all = (1U << pack) - 1;
    const unsigned wanted =
        column.template own_cells<Column::stays_in_box>(column.finished_plane());
    const auto plane = offset_of_plane(column, wanted != 0 ? column.finished_plane() : 0);
#pragma unroll
    for (int at = 0; at < Column::cells; at += pack) {
      Stored* const first =
          cell_at<lanes>(field, plane + (offset_of(column, Column::cell(at)) & -pack));
      if ((wanted >> at & all) == all) {
        write_run<pack * lanes>(first, values + at * lanes);
      } else if (Column::stays_in_box && (wanted >> at & all) != 0) {
#pragma unroll
        for (int value = 0; value < pack * lanes; ++value) {
          if (wanted >> (at + value / lanes) & 1) {
            first[value] = values[at * lanes + value];
          }
        }
      }
    }
  }

  T* field;
  const long long (&stride)[3];

 private:
  template <class Column>
  __device__ __forceinline__ auto offset_of(const Column& column, Cell cell) const {
    using Index = typename Column::Index;
    return inside<typename Column::X>(column.start[0] + cell.x, column.grid.extent[0]) *
               (x_stride < 0 ? Index(stride[0]) : x_stride) +
           inside<typename Column::Y>(column.start[1] + cell.y, column.grid.extent[1]) *
               Index(stride[1]);
  }

  template <class Column>
  __device__ __forceinline__ auto offset_of_plane(const Column& column, int z) const {
    return column.plane_inside(z) * typename Column::Index(stride[2]);
  }
};
