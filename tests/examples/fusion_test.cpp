#include "fusion/back_end.hpp"
#include "helpers/cache_test.hpp"

namespace kiln::test {
namespace {

using Fusion = CacheTest;

TEST_F(Fusion, AWarmUpLeavesNothingToCompileAndANewOperatorLeavesCubAlone) {
  fusion::BackEnd back_end{{.arch = "sm_90", .cache = cache}};
  back_end.warm_up({"(x0[i] * x1)", "expf(x0[i])"}, {{"a + b"}, {"fmaxf(a, b)"}});
  const CapturedLog log;
  EXPECT_THAT(signatures(back_end.code_of("(x0[i] * x1)")),
              ElementsAre("map(float*, long long, const float*, float)"));
  EXPECT_EQ(back_end.code_of(fusion::Operator{"fmaxf(a, b)"}).origin(), memory);
  EXPECT_EQ(log.count("running NVRTC"), 0);

  EXPECT_THAT(signatures(back_end.code_of(fusion::Operator{"a * b"})),
              ElementsAre("reduce(const float*, long long, float, float*)"));
  EXPECT_EQ(log.count("running NVRTC"), 1);
  EXPECT_EQ(log.count("running NVRTC on operator.cu"), 1);
}

}  // namespace
}  // namespace kiln::test
