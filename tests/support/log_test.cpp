#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

TEST(Log, AHostTakesItOverAtItsChosenLevel) {
  const CapturedLog quiet{LogLevel::warning};
  compile("__global__ void quiet() {}");
  EXPECT_THAT(quiet.messages(), IsEmpty());
  set_log_level(LogLevel::debug);
  compile("__global__ void loud() {}", CodeType::cubin, {}, {.name = "loud.cu"});
  EXPECT_EQ(quiet.count("running NVRTC on loud.cu"), 1);
}

TEST(Log, FollowsTheEnvironment) {
  EXPECT_THAT(run("KILN_LOG=debug kiln info").errors, HasSubstr("kiln: using NVRTC"));
  EXPECT_THAT(run("KILN_LOG=loud kiln info").errors, HasSubstr("not debug, info, warning or off"));
  EXPECT_EQ(run("KILN_LOG= kiln info").errors, "");
}

}  // namespace
}  // namespace kiln::test
