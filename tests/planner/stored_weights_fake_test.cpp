#include "helpers/fake_driver_test.hpp"
#include "stencil/run/plan_study.hpp"

namespace kiln::test {
namespace {

using detail::PlanStudy;

/// Prints the method of a loop on each device, once `store` has put weights in the tuning folder.
void print_methods(const std::function<void(const TemporaryFolder&)>& store) {
  const TemporaryFolder folder;
  const ScopedVariable variable{"KILN_TUNING_DIR", folder.path()};
  store(folder);
  const BoundStencil step = Stencil{"next[0,0] = u[-1,0] + u[0,1]"}.bind(
      {{"u", ArrayView{std::bit_cast<float*>(1UL << 36), {4096, 4096}}},
       {"next", ArrayView{std::bit_cast<float*>(2UL << 36), {4096, 4096}}}});
  for (const int device : {0, 1}) {
    std::cerr << to_string(TimeLoop{step, pair}.plan(Device{device}).method) << ' ';
  }
}

// A process reads the weights once, so a new one does the reading.
TEST(StoredWeights, SteerThePlannerOfThatKindOfDeviceAlone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto costly_passes = [](const TemporaryFolder&) {
    PlanStudy::store_weights(Device{0}, {.pass_gap = 1e5});
  };
  EXPECT_EXIT((print_methods(costly_passes), std::_Exit(0)), ::testing::ExitedWithCode(0),
              "sweeps fused");
}

TEST(StoredWeights, TheGoldenFileOfThoseOpens) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto golden = [](const TemporaryFolder& folder) {
    folder.write("c34f940162325227f3895b63eeeb3b12.tune", test_data("weights_v1.tune"));
  };
  EXPECT_EXIT((print_methods(golden), std::_Exit(0)), ::testing::ExitedWithCode(0), "sweeps fused");
}

}  // namespace
}  // namespace kiln::test
