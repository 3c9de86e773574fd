#include "fake_driver/fake_driver.hpp"
#include "helpers/testing.hpp"

namespace kiln::test {
namespace {

TEST(Compiling, ForAStatedTargetNeverStartsCuda) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto calls_to_the_driver = [] {
    Linker{{compile("__global__ void k() {}", CodeType::ltoir)}, {.arch = "sm_90"}}.link();
    compile("__global__ void k() {}");
    const ObjectCode ptx = compile("__global__ void k() {}", CodeType::ptx);
    Program{std::string{ptx.text()}, SourceType::ptx, {.arch = "sm_90"}}.compile();
    toolkit_info();
    return static_cast<int>(fake::record().calls.size());
  };
  EXPECT_EXIT(std::_Exit(calls_to_the_driver()), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace kiln::test
