// Heat on a plate whose rows are shared out among MPI ranks. While the rows at the seams travel,
// the GPU updates all those that do not need them. With KILN_REMOTE_CACHE set, the ranks compile
// each kernel once between them:
//
//     KILN_REMOTE_CACHE=redis://cache-host mpirun -n 4 kiln_mpi_heat

#include <fmt/core.h>
#include <mpi.h>

#include <array>
#include <cstdio>
#include <kiln/kiln.hpp>

namespace {

constexpr int height = 1022;  // Without the fixed row at each end.
constexpr int width = 1024;
constexpr int steps = 200;

/// Some rows of the plate, with one more above and below.
class Strip {
 public:
  /// `above` and `below` are the neighbours' ranks.
  Strip(int first, int rows, int above, int below) : rows_{rows}, neighbours_{above, below} {
    const kiln::Stencil start{
        "u[0,0] = sin(0.05 * (index(0) + first)) * cos(0.03 * index(1)) + (index(1) == 0)"};
    for (const auto& field : fields_) {
      start.bind({{"u", view(field)}, {"first", first}}).run(compute_);
    }
    for (const std::size_t from : {0U, 1U}) {
      const auto over = [&](int begin, int end) {
        return heat_.bind({{"u", view(fields_[from])}, {"next", view(fields_[1 - from])}},
                          {.box = kiln::Box{{begin, 1}, {end, width - 1}}});
      };
      sweeps_.push_back({over(2, rows), over(1, 2), over(rows, rows + 1)});
    }
  }

  void step() {
    const Sweeps& sweeps = sweeps_[current_];
    transfer_.wait(compute_);
    sweeps.interior.run(compute_);
    exchange_halo();
    compute_.wait(transfer_);
    sweeps.top.run(compute_);
    sweeps.bottom.run(compute_);
    current_ = 1 - current_;
  }

  std::vector<float> own_rows() const {
    const std::vector<float> all = fields_[current_].to_vector(compute_);
    return {all.begin() + width, all.end() - width};
  }

 private:
  struct Sweeps {
    kiln::BoundStencil interior;
    kiln::BoundStencil top;
    kiln::BoundStencil bottom;
  };

  kiln::ArrayView<float> view(const kiln::Buffer<float>& field) const {
    return {field, {rows_ + 2, width}};
  }

  kiln::DeviceSpan<float> row(int index) const {
    return fields_[current_].subspan(static_cast<std::size_t>(index) * width, width);
  }

  // The rows go through the host, so any MPI will do.
  void exchange_halo() {
    kiln::copy(transfer_, row(1), outgoing_[0]);
    kiln::copy(transfer_, row(rows_), outgoing_[1]);
    transfer_.synchronize();
    for (const std::size_t side : {0U, 1U}) {
      MPI_Sendrecv(outgoing_[1 - side].data(), width, MPI_FLOAT, neighbours_[1 - side], 0,
                   incoming_[side].data(), width, MPI_FLOAT, neighbours_[side], 0, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
      if (neighbours_[side] != MPI_PROC_NULL) {
        kiln::copy(transfer_, incoming_[side], row(side == 0 ? 0 : rows_ + 1));
      }
    }
  }

  using Row = kiln::PinnedBuffer<float>;

  int rows_;
  std::array<int, 2> neighbours_;
  kiln::Stream compute_;
  kiln::Stream transfer_;
  kiln::Stencil heat_{
      "next[0,0] = u[0,0] + 0.2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4 * u[0,0])"};
  std::array<kiln::Buffer<float>, 2> fields_{kiln::Buffer<float>{compute_, (rows_ + 2) * width},
                                             kiln::Buffer<float>{compute_, (rows_ + 2) * width}};
  std::array<Row, 2> outgoing_{Row{width}, Row{width}};
  std::array<Row, 2> incoming_{Row{width}, Row{width}};
  std::vector<Sweeps> sweeps_;
  std::size_t current_ = 0;
};

std::vector<float> solve(int rank, int ranks) {
  const int first = height * rank / ranks;
  Strip strip{first, (height * (rank + 1) / ranks) - first, rank > 0 ? rank - 1 : MPI_PROC_NULL,
              rank + 1 < ranks ? rank + 1 : MPI_PROC_NULL};
  for (int step = 0; step < steps; ++step) {
    strip.step();
  }
  return strip.own_rows();
}

bool run(int rank, int ranks) {
  if (ranks > height / 2) {
    throw std::runtime_error{"each rank needs two rows or more"};
  }
  kiln::Device{rank % std::max(kiln::Device::count(), 1)}.make_current();
  const std::vector<float> part = solve(rank, ranks);
  const kiln::CacheCounters cache = kiln::default_cache().counters();

  const std::vector<float> whole = solve(0, 1);
  const std::ptrdiff_t offset = std::ptrdiff_t{height * rank / ranks} * width;
  const bool matches = std::equal(part.begin(), part.end(), whole.begin() + offset);

  const std::array<std::uint64_t, 3> own{matches ? 0U : 1U, cache.misses, cache.remote_hits};
  std::array<std::uint64_t, 3> all{};
  MPI_Allreduce(own.data(), all.data(), 3, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) {
    fmt::print("{} ranks compiled {} kernels, and fetched {}. The result {} that of one rank.\n",
               ranks, all[1], all[2], all[0] == 0 ? "equals" : "differs from");
  }
  return all[0] == 0;
}

}  // namespace

int main(int count, char** arguments) {
  int rank = 0;
  int ranks = 1;
  int threads = 0;
  MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &threads);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  try {
    const bool is_right = run(rank, ranks);
    MPI_Finalize();
    return is_right ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "rank %d: %s\n", rank, error.what());
    return MPI_Abort(MPI_COMM_WORLD, 1);
  }
}
