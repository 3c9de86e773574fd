#include "helpers/gpu_test.hpp"

namespace kiln::test {
namespace {

using TunerOnGpu = GpuTest;

TEST_F(TunerOnGpu, GivesAWinnerThatIsRightAndLeavesTheArraysAsTheyWere) {
  // With a stride other than its count of cells, it misses some or takes some twice.
  const Program program{R"(
    template <int Cells> __global__ void add(const float* x, float* y, int n) {
      const int first = (blockIdx.x * blockDim.x + threadIdx.x) * STRIDE;
      for (int i = first; i < min(first + Cells, n); ++i) y[i] += x[i];
    })"};
  constexpr int count = 100'000;
  const Buffer x{stream(), std::vector<float>(count, 2)};
  const Buffer y{stream(), std::vector<float>(count, 1)};
  const auto config_of = [](const Variant& variant) {
    return LaunchConfig{(count / variant["Cells"] / variant["block"]) + 1, variant["block"]};
  };
  const TemporaryFolder folder;
  const Tuned tuned =
      tune(stream(), program, "add",
           {.macros = {{"STRIDE", {4, 8}}},
            .template_arguments = {{"Cells", {1, 4}}},
            .launch = {{"block", {64, 256, 4096}}}},
           {.check = [&] { return y.to_vector(stream()) == std::vector<float>(count, 3); },
            .directory = folder.path()},
           config_of, x, y, count);
  EXPECT_EQ(std::ranges::count(tuned.trials, "", &Trial::problem), 2);
  EXPECT_EQ(tuned.variant["STRIDE"], 4);
  EXPECT_GT(tuned.time.count(), 0);
  launch(stream(), config_of(tuned.variant), tuned.kernel, x, y, count);
  EXPECT_THAT(y.to_vector(stream()), ::testing::Each(3));
}

}  // namespace
}  // namespace kiln::test
