#include <kiln/kiln.h>

#include "helpers/gpu_test.hpp"

namespace kiln::test {
namespace {

using CApi = GpuTest;

TEST_F(CApi, LaunchesByNameOnANativeStreamAndReachesVariables) {
  kiln_program* program = nullptr;
  kiln_kernel* kernel = nullptr;
  ASSERT_EQ(kiln_program_create(R"(
      __constant__ int offset;
      template <class T> __global__ void k(T* x, T a, int2 pair) {
        x[blockIdx.x * blockDim.x + threadIdx.x] = a + pair.y + offset;
      })",
                                nullptr, &program),
            KILN_OK);
  ASSERT_EQ(kiln_program_kernel(program, "k<float>", &kernel), KILN_OK) << kiln_error_message();
  kiln_program_release(program);

  void* address = nullptr;
  std::size_t size = 0;
  ASSERT_EQ(kiln_kernel_variable(kernel, stream().handle(), "offset", &address, &size), KILN_OK);
  fill(stream(), DeviceSpan{static_cast<int*>(address), size / sizeof(int)}, 100);

  const Buffer<float> x{stream(), 6};
  const std::array pair{0, 20};
  kiln_launch_config config{sizeof config, {2}, {3}, {}, 0, 0};
  for (void* const on : {static_cast<void*>(stream().handle()), static_cast<void*>(nullptr)}) {
    fill(stream(), x, 0);
    device().synchronize();
    const std::array arguments{kiln_array(x.data(), KILN_FLOAT32), kiln_real(0.5),
                               kiln_struct(&pair, sizeof pair)};
    ASSERT_EQ(kiln_launch(on, &config, kernel, arguments.data(), 3), KILN_OK)
        << kiln_error_message();
    device().synchronize();
    EXPECT_THAT(x.to_vector(stream()), ::testing::Each(120.5));
  }
  config.block[0] = 5000;
  const std::array arguments{kiln_array(x.data(), KILN_ANY), kiln_int(1),
                             kiln_struct(&pair, sizeof pair)};
  EXPECT_EQ(kiln_launch(stream().handle(), &config, kernel, arguments.data(), 3),
            KILN_ERROR_ARGUMENT);
  kiln_kernel_release(kernel);
}

}  // namespace
}  // namespace kiln::test
