#include <fmt/core.h>

#include "fusion/back_end.hpp"
#include "helpers/gpu_test.hpp"
#include "helpers/servers.hpp"

namespace kiln::test {
namespace {

using Examples = GpuTest;

TEST_F(Examples, TheArrayLanguageFusesAndReduces) {
  using namespace fusion;
  BackEnd back_end{{.cache = Cache{{.max_size = 0}}}};
  const Array x{stream(), std::vector<float>{1, 4, 9}};
  const Array y{stream(), std::vector<float>{5, 6, -7}};
  EXPECT_THAT(back_end.evaluate(stream(), sqrt(x) * 2 + max(y, 0)).to_vector(stream()),
              ElementsAre(7, 10, 6));
  EXPECT_EQ(back_end.reduce(stream(), x - y, {"a * b", 1}), 128);
  EXPECT_EQ(back_end.reduce(stream(), x - y, {"fminf(a, b)", 1e30F}), -4);

  const TemporaryFolder folder;
  const Outcome outcome = run("KILN_CACHE=on KILN_CACHE_DIR=. kiln_array_language", folder.path());
  EXPECT_EQ(outcome.status, 0) << outcome.output << outcome.errors;
}

TEST_F(Examples, TheDemoWritesItsPicture) {
  const TemporaryFolder folder;
  EXPECT_EQ(run("kiln_demo", folder.path()).status, 0);
  EXPECT_THAT(read_text(folder / "heat.png"), ::testing::StartsWith("\x89PNG"));
}

TEST_F(Examples, FourRanksCompileEachKernelOnceAndMatchOneRank) {
  ASSERT_TRUE(fs::exists(program_folder() / "kiln_mpi_heat")) << "MPI was not found by the build";
  const RedisServer server;
  const TemporaryFolder folder;
  const Outcome outcome = run(
      fmt::format("KILN_CACHE=on KILN_REMOTE_CACHE={} mpirun --allow-run-as-root --oversubscribe "
                  "-n 4 sh -c 'KILN_CACHE_DIR=rank$OMPI_COMM_WORLD_RANK kiln_mpi_heat'",
                  server.url()),
      folder.path());
  const int kernels = std::stoi(server.ask("dbsize"));
  EXPECT_GE(kernels, 2);
  EXPECT_THAT(outcome.output, ::testing::MatchesRegex(fmt::format(
                                  "4 ranks compiled {} kernels, and fetched [1-9][0-9]*. "
                                  "The result agrees with that of one rank.\n",
                                  kernels)))
      << outcome.errors;
  EXPECT_TRUE(fs::exists(folder / "rank3/entries"));
}

}  // namespace
}  // namespace kiln::test
