/// A window on one unaligned float field, where a warp is a run of 32 cells. Such a sweep is bound
/// by its count of memory instructions. So the warp interleaves its rows in shared memory, and one
/// instruction then reads a neighbour along x for four rows:
///
///     rows a to d in memory   a0 a1 a2 ...   b0 b1 b2 ...   c0 c1 c2 ...   d0 d1 d2 ...
///     in shared memory        a0 b0 c0 d0 | a1 b1 c1 d1 | a2 b2 c2 d2 | ...   a pack for each lane
template <class Tile, class Rule, int x_stride>
class StagedWindow : public Window<Tile, Rule, x_stride> {
  using Index = typename Tile::Index;
  using X = typename Rule::X;
  using Y = typename Tile::Y;
  using Z = typename Tile::Z;
  static constexpr int halo = Tile::staging == Staging::all_rows ? 1 : 0;
  static constexpr int rows_y = Y::cells + halo * (Y::before + Y::after);
  static constexpr int rows_z = Z::cells + halo * (Z::before + Z::after);
  static constexpr int groups = (rows_y * rows_z + 3) / 4;
  static constexpr int length = X::before + 32 + X::after;

 public:
  /// The whole warp must get here.
  __device__ StagedWindow(const Tile& tile, const Layout& layout, const Rule& rule,
                          const float* field)
      : Window<Tile, Rule, x_stride>{tile, layout, rule} {
    __shared__ Pack<float, 4> storage[Tile::threads / 32][groups * length];
    const int lane = threadIdx.x % 32;
    own_ = storage[threadIdx.x / 32] + X::before + lane;
    // The first lanes also fetch the cells on either side of the run.
    const bool fetches_more = lane < X::before + X::after;
    const int more = !fetches_more ? 0 : lane < X::before ? -X::before : 32 - X::before;
    own_offset_ = offset_of(tile.start[0], layout);
    const Index more_offset = offset_of(tile.start[0] + more, layout);
    await_previous_kernel();
#pragma unroll
    for (int group = 0; group < groups; ++group) {
      const Pack<float, 4> others = read_group(field, group, more_offset);
      own_[group * length] = read_group(field, group, own_offset_);
      if (fetches_more) {
        own_[group * length + more] = others;
      }
    }
    __syncwarp();
  }

  template <class Value>
  __device__ __forceinline__ Value load(const float* field, int /*component*/, Cell cell,
                                        Cell offset) const {
    const Cell at{offset.x, cell.y + offset.y, cell.z + offset.z};
    const int y = at.y + halo * Y::before, z = at.z + halo * Z::before, row = z * rows_y + y;
    return this->apply_rules(y >= 0 && y < rows_y && z >= 0 && z < rows_z
                                 ? read_lane(own_ + (row / 4 * length + at.x), row % 4)
                                 : field[this->row(0, at) + own_offset_],
                             at, offset);
  }

 private:
  /// Threads past the sweep's end take part too, so any index may be outside.
  static __device__ Index offset_of(Index index, const Layout& layout) {
    const Index extent = Index(layout.extent[0]);
    return (index >= 0 && index < extent ? index : fold<X::low, X::high>(index, extent)) *
           (x_stride < 0 ? Index(layout.stride[0]) : x_stride);
  }

  __device__ __forceinline__ Pack<float, 4> read_group(const float* field, int group,
                                                       Index offset) const {
    Pack<float, 4> pack{};
#pragma unroll
    for (int row = 4 * group; row < 4 * group + 4 && row < rows_y * rows_z; ++row) {
      const Cell at{0, row % rows_y - halo * Y::before, row / rows_y - halo * Z::before};
      pack.values[row % 4] = field[this->row(0, at) + offset];
    }
    return pack;
  }

  Pack<float, 4>* own_;
  Index own_offset_;
};
