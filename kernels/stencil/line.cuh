// A boundary rule is applied once for each index along each axis, and not for each neighbour, so
// the tiles at the edge run the same code as the rest.

/// Whether a rule takes the nearest cell. For ghost and constant, any cell that exists will do.
__device__ constexpr bool clamps(Boundary rule) {
  return rule == Boundary::nearest || rule == Boundary::ghost || rule == Boundary::constant;
}

/// Maps any index to the one inside the extent that the boundary rules read for it.
template <Boundary low, Boundary high, class Index>
__device__ __noinline__ Index fold(Index index, Index extent) {
  const Boundary rule = index < 0 ? low : high;
  if (clamps(rule)) {
    return index < 0 ? 0 : index < extent ? index : extent - 1;
  }
  const Index period =
      rule == Boundary::wrap ? extent : 2 * extent - (rule == Boundary::mirror ? 2 : 0);
  const Index phase = period == 0 ? 0 : (index % period + period) % period;
  return phase < extent ? phase : period - phase - (reflects(rule) ? 1 : 0);
}

/// The lesser of two indices, where a negative one counts as greater than any other.
__device__ inline int least_index(int a, int b) { return unsigned(a) < unsigned(b) ? a : b; }
__device__ inline long long least_index(long long a, long long b) {
  return (unsigned long long)a < (unsigned long long)b ? a : b;
}

// `fold` without a branch, for an index that is inside or less than `extent` beyond one side.

template <Boundary rule, class Index>
__device__ Index fold_low(Index index, Index extent) {
  if (rule == Boundary::wrap) {
    return least_index(index, index + extent);
  }
  const Index image = reflects(rule) ? -index - 1 : rule == Boundary::mirror ? -index : 0;
  return index < image ? image : index;
}

template <Boundary rule, class Index>
__device__ Index fold_high(Index index, Index extent) {
  return least_index(index, rule == Boundary::wrap     ? index - extent
                            : reflects(rule)           ? 2 * extent - 1 - index
                            : rule == Boundary::mirror ? 2 * extent - 2 - index
                                                       : extent - 1);
}

/// The indices that a tile reads along one axis.
template <class Index, class A, int before = A::before, int after = A::after>
struct Line {
  static constexpr int size = before + A::cells + after;

  /// If `start` is known to exist, a line with no neighbours needs no call of `fold`.
  __device__ Line(Index start, Index extent, Index stride, bool exists = false)
      : start_{start}, extent_{extent} {
    // A lone cell is updated only if all that it reads exists, and its offsets are then constants.
    constexpr bool stays_inside =
        A::cells == 1 && A::low == Boundary::ghost && A::high == Boundary::ghost;
#pragma unroll
    for (int at = 0; at < size; ++at) {
      const Index index = start + at - before;
      offsets_[at] = stride * (stays_inside || at == before ? index
                               : at < before                ? fold_low<A::low>(index, extent)
                                                            : fold_high<A::high>(index, extent));
      is_reversed_[at] = index < 0 || index >= extent;
    }
    if (!stays_inside && (start >= extent || extent < size)) {
#pragma unroll
      for (int at = 0; at < size; ++at) {
        const Index index = start + at - before;
        offsets_[at] =
            stride * (exists && at == before ? index : fold<A::low, A::high>(index, extent));
        if constexpr (A::has_odd) {
          is_reversed_[at] = fold<Boundary::wrap, Boundary::wrap>(index, 2 * extent) >= extent;
        }
      }
    }
  }

  __device__ Index offset(int at) const { return offsets_[at + before]; }
  __device__ bool is_below(int at) const { return start_ + at < 0; }
  __device__ bool is_above(int at) const { return start_ + at >= extent_; }

  /// What the rules make of the value that was read for `at`.
  template <class Value>
  __device__ Value apply_rule(Value value, int at, const double (&constants)[2]) const {
    if constexpr (A::has_odd) {
      const bool is_odd = (is_below(at) ? A::low : A::high) == Boundary::odd;
      value = is_odd && is_reversed_[at + before] ? -value : value;
    }
    value = A::low == Boundary::constant && is_below(at) ? Value(constants[0]) : value;
    return A::high == Boundary::constant && is_above(at) ? Value(constants[1]) : value;
  }

 private:
  Index start_, extent_;
  Index offsets_[size];
  bool is_reversed_[size];  // Whether an odd count of reflections leads there.
};
