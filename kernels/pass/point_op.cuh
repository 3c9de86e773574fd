/// A pass's gather or scatter for one table, at one plane. A march takes the planes near points by
/// its code for `Edges::all`, so that its fast loops have no code for points. A resident tile has
/// one plane, and looks for its points once.
template <class Column>
class PointOp {
  using Real = typename Column::Real;

 public:
  template <Edges edges, int lag>
  __device__ __forceinline__ PointOp(const Table<Real>& table, const Step<Column, edges, lag>& step,
                                     bool is_resident)
      : table_{table}, column_{step.column}, plane_{step.column.plane_inside(step.plane)} {
    if (is_resident || (edges == Edges::all && table.index.gaps[plane_] == 0)) {
#pragma unroll
      for (int at = 0; at < Column::cells; at += Column::pack) {
        const long long key = key_of(at);
        hits_ |= (table.index.words[key >> 5].cells >> (key & 31) & ((1U << Column::pack) - 1))
                 << at;
      }
    }
  }

  /// `T` is the field's element, to which each result is rounded.
  template <class T, bool adds, class Step>
  __device__ __forceinline__ void scatter(const Step& step, const Clock& clock,
                                          Real (&plane)[Column::cells]) const {
    for (unsigned rest = step.is_due() ? hits_ : 0; rest != 0; rest &= rest - 1) {
      const int hit = __ffs(rest) - 1;
      const Real amount = table_.at(clock.row + step.number, key_of(hit));
      const Real result = Real(Element<T>::from(adds ? pick(plane, hit) + amount : amount));
#pragma unroll
      for (int at = 0; at < Column::cells; ++at) {
        plane[at] = at == hit ? result : plane[at];
      }
    }
  }

  template <class Step>
  __device__ __forceinline__ void gather(const Step& step, const Clock& clock,
                                         const Real (&plane)[Column::cells]) const {
    for (unsigned rest = hits_ & step.own_cells(); rest != 0; rest &= rest - 1) {
      const int hit = __ffs(rest) - 1;
      table_.at(clock.row + step.number, key_of(hit)) = pick(plane, hit);
    }
  }

 private:
  // An index that is not known at compile time would take the plane out of its registers.
  static __device__ __forceinline__ Real pick(const Real (&plane)[Column::cells], int wanted) {
    Real value = plane[0];
#pragma unroll
    for (int at = 1; at < Column::cells; ++at) {
      value = at == wanted ? plane[at] : value;
    }
    return value;
  }

  __device__ __forceinline__ long long key_of(int at) const {
    const Cell cell = Column::cell(at - at % Column::pack);
    const int* const extent = column_.grid.extent;
    const int x = inside<typename Column::X>(column_.start[0] + cell.x, extent[0]);
    const int y = inside<typename Column::Y>(column_.start[1] + cell.y, extent[1]);
    return (1LL * plane_ * extent[1] + y) * table_.index.pitch + (x & -Column::pack) +
           at % Column::pack;
  }

  const Table<Real>& table_;
  const Column& column_;
  int plane_;
  unsigned hits_ = 0;  // A bit for each of the thread's cells that has a point.
};
