// Heat on a plate that is shared out among MPI ranks. With KILN_REMOTE_CACHE set, they compile each
// kernel once between them:
//
//     KILN_REMOTE_CACHE=redis://cache-host mpirun -n 4 kiln_mpi_heat

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <kiln/kiln.hpp>
#include <kiln/mpi.hpp>

namespace {

/// Gives the whole plate to rank 0.
std::vector<float> solve(MPI_Comm communicator) {
  const kiln::Stencil start{
      "u[0,0] = sin(0.05 * index(0)) * cos(0.03 * index(1)) + (index(1) == 0)"};
  const kiln::Stencil heat{"next[0,0] = u + 0.2 * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4 * u)"};

  const kiln::mpi::Domain domain{communicator, {1024, 1024}};
  const kiln::Stream stream;
  const auto u = domain.array<float>(stream);
  const auto next = domain.array<float>(stream);
  domain.bind(start, {{"u", u}}).run(stream);
  domain.bind(heat, {{"u", u}, {"next", next}}).iterate(stream, 200, {{"u", "next"}});
  return domain.gather(stream, u);
}

bool run() {
  const std::vector<float> plate = solve(MPI_COMM_WORLD);
  const auto is_near = [](float one, float other) { return std::abs(one - other) < 1e-5F; };
  const bool agrees = plate.empty() || std::ranges::equal(plate, solve(MPI_COMM_SELF), is_near);

  const kiln::CacheCounters cache = kiln::default_cache().counters();
  const std::array<std::uint64_t, 3> own{1, cache.misses, cache.remote_hits};
  std::array<std::uint64_t, 3> all{};
  MPI_Reduce(own.data(), all.data(), 3, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
  if (!plate.empty()) {
    fmt::print("{} ranks compiled {} kernels, and fetched {}. The result {} that of one rank.\n",
               all[0], all[1], all[2], agrees ? "agrees with" : "differs from");
  }
  return agrees;
}

}  // namespace

int main(int count, char** arguments) {
  int threads = 0;
  MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &threads);
  bool is_right = false;
  try {
    is_right = run();
  } catch (const kiln::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  MPI_Finalize();
  return is_right ? 0 : 1;
}
