#include "helpers/fake_driver_test.hpp"
#include "stencil/run/plan_study.hpp"

namespace kiln::test {
namespace {

using detail::PlanStudy;

// A process reads them once, so a new one does the reading.
TEST(StoredWeights, SteerThePlannerOfThatKindOfDeviceAlone) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto plan_with_costly_passes = [] {
    const TemporaryFolder folder;
    const ScopedVariable variable{"KILN_TUNING_DIR", folder.path()};
    PlanStudy::store_weights(Device{0}, {.pass_gap = 1e5});
    const BoundStencil step = Stencil{"next[0,0] = u[-1,0] + u[0,1]"}.bind(
        {{"u", ArrayView{std::bit_cast<float*>(1UL << 36), {4096, 4096}}},
         {"next", ArrayView{std::bit_cast<float*>(2UL << 36), {4096, 4096}}}});
    for (const int device : {0, 1}) {
      std::cerr << to_string(TimeLoop{step, {{"u", "next"}}}.plan(Device{device}).method) << ' ';
    }
  };
  EXPECT_EXIT((plan_with_costly_passes(), std::_Exit(0)), ::testing::ExitedWithCode(0),
              "sweeps fused");
}

}  // namespace
}  // namespace kiln::test
