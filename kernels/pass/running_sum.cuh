/// A weighted sum of one field needs no old planes: as a plane arrives, it is added to the sums of
/// all the planes that it is near. That reads each neighbour once, and moves no register.
///
/// For a reach of 1 along z, when plane z arrives:
///
///     sums[0]   plane z - 1   gets its last terms, and is complete
///     sums[1]   plane z
///     sums[2]   plane z + 1   gets its first terms
///
/// Rows of other threads are added `row_delay` planes late, which spares a barrier in each step.
/// Without `keeps_sides`, the cells beside the box are left invalid, for `restore_sides` to mend.
template <class Column, int row_delay, bool keeps_sides>
class RunningSum {
  using Real = typename Column::Real;
  static constexpr int lag = Column::lag, span = Column::Z::before + lag;

 public:
  /// The sums that one cell has under way. The first is that of the step's own plane.
  struct Open {
    template <class Step, class Patch, class Rule>
    __device__ __forceinline__ void add(const Step& step, const Patch& patch, const Rule& rule,
                                        Cell cell, Cell offset, Real weight) {
      const int y = cell.y + offset.y;
      const int age = y < 0 || y >= Column::Y::cells ? row_delay : 0;
      sums[lag - age - offset.z] +=
          weight * step.template read<Real>(patch, rule, cell, {offset.x, offset.y, lag - age});
    }

    Real sums[span + 1];
  };

  __device__ __forceinline__ Open open(int at) const {
    Open cell;
#pragma unroll
    for (int ahead = 0; ahead <= span; ++ahead) {
      cell.sums[ahead] = ahead < span ? sums_[ahead < span ? ahead : 0][at] : Real(-0.0);
    }
    return cell;
  }

  /// Gives the sum that is complete. A cell that is not updated has its value in place of a sum.
  template <class Step>
  __device__ __forceinline__ Real close(const Step& step, int at, Open cell, Real arrived) {
#pragma unroll
    for (int ahead = 0; ahead <= lag; ++ahead) {
      const Real kept = ahead == lag ? arrived : sums_[ahead < lag ? ahead : 0][at];
      cell.sums[ahead] = (keeps_sides ? step.updates(at, ahead) : step.updates_plane(ahead))
                             ? cell.sums[ahead]
                             : kept;
    }
#pragma unroll
    for (int ahead = 0; ahead < span; ++ahead) {
      sums_[ahead][at] = cell.sums[ahead + 1];
    }
    return cell.sums[0];
  }

 private:
  Real sums_[span > 0 ? span : 1][Column::cells] = {};
};
