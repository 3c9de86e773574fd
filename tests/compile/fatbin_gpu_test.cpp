#include "helpers/gpu_test.hpp"

namespace kiln::test {
namespace {

using ShippedFatbin = GpuTest;

ObjectCode fatbin_for(std::vector<std::string> archs) {
  const Program program{R"(extern "C" __global__ void target(int* x) { *x = __CUDA_ARCH__; })",
                        {.archs = std::move(archs)}};
  return ObjectCode::from_bytes(program.compile(CodeType::fatbin).serialize());
}

TEST_F(ShippedFatbin, RunsItsCubinOrElseItsPtxWithExactSignatures) {
  SKIP_WITHOUT_NVFATBIN();
  const Buffer<int> x{stream(), 1};
  const auto target_of = [&](const ObjectCode& code) {
    const Kernel kernel = Module{code}.kernel("target");
    EXPECT_ERROR(ArgumentError, "int* x", launch(stream(), {}, kernel, Buffer<float>{stream(), 1}));
    launch(stream(), {}, kernel, x);
    return x.to_vector(stream()).front();
  };
  EXPECT_EQ(target_of(fatbin_for({"sm_75", device().arch()})), 10 * device().compute_capability());
  EXPECT_EQ(target_of(fatbin_for({"sm_75"})), 750);
}

}  // namespace
}  // namespace kiln::test
