// Stencils on GPUs that the planner was not fitted to. The stand-in takes each one's attributes.

#include <elf.h>
#include <fmt/core.h>

#include <complex>

#include "helpers/fake_driver_test.hpp"
#include "planner/problems.hpp"

namespace kiln::test {
namespace {

struct Gpu {
  int capability;
  int multiprocessors;
  int threads;     ///< Of a multiprocessor.
  int shared_kib;  ///< The most of a block.
  int cache_mib;
  int double_cost;
};

constexpr auto gpus = std::to_array<Gpu>({{75, 40, 1024, 64, 4, 32},       // T4
                                          {80, 108, 2048, 163, 40, 2},     // A100
                                          {86, 82, 1536, 99, 6, 64},       // RTX 3090
                                          {89, 128, 1536, 99, 72, 64},     // RTX 4090
                                          {100, 148, 2048, 227, 126, 2},   // B200
                                          {120, 170, 1536, 99, 96, 64}});  // RTX 5090

/// One for each kind of kernel: passes in 2-D and 3-D, a resident tile, stages, points, and a
/// sweep that marches.
constexpr std::array problems{
    "star2d5 float ghost 8192x8192",    "star3d7 double wrap 384x384x384",
    "gray_scott float reflect 128x128", "cahn_hilliard float wrap 4096x4096",
    "seismic_2d float ghost 2048x2048", "star3d25 double ghost 384x384x384"};

void become(const Gpu& gpu) {
  const int reserved_kib = gpu.capability >= 80 ? 1 : 0;
  fake::record().attributes_of_device_0 = {
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, gpu.capability / 10},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, gpu.capability % 10},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, gpu.multiprocessors},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, gpu.threads},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, gpu.shared_kib << 10},
      {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, (gpu.shared_kib + reserved_kib)
                                                                     << 10},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, gpu.cache_mib << 20},
      {CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, gpu.double_cost}};
}

/// A cubin ends with one of its two tables of headers.
ObjectCode cubin_at(const void* image) {
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  const std::size_t size =
      std::max(header.e_phoff + (std::size_t{header.e_phnum} * header.e_phentsize),
               header.e_shoff + (std::size_t{header.e_shnum} * header.e_shentsize));
  return ObjectCode::from_bytes({static_cast<const std::byte*>(image), size});
}

/// Why the real driver would refuse the launch. Empty if it would not.
std::string why_refused(const fake::Launch& launch, const Gpu& gpu) {
  const ObjectCode code = cubin_at(launch.image);
  const Resources used = code.kernel_info(launch.symbol).resources.value_or(Resources{});
  const std::size_t shared = used.shared_memory + launch.config.sharedMemBytes;
  if (code.arch() != fmt::format("sm_{}", gpu.capability)) {
    return "it is for " + code.arch();
  }
  if (shared > static_cast<std::size_t>(gpu.shared_kib) << 10) {
    return fmt::format("it takes {} bytes of shared memory", shared);
  }
  if (static_cast<unsigned>(used.registers) * launch.config.blockDimX > 65536) {
    return fmt::format("it takes {} registers a thread", used.registers);
  }
  return gpu.capability < 90 && !launch.attributes.empty() ? "it is a dependent launch" : "";
}

/// Narrow elements, a reduction and an adjoint, which the planner's problems lack.
void run_other_kernels(StreamRef stream) {
  std::vector<Buffer<double>> memory;
  const auto array = [&](const Type& element = type_of<float>()) {
    return AnyArrayView{memory.emplace_back(stream, 512 * 512).data(), element, {512, 512}};
  };
  Stencil{"h[0,0] = (b[0,1] - b[1,0]) / 255; total += h * abs(z[0,0])"}
      .bind({{"h", array({TypeKind::floating, 2})},
             {"b", array(type_of<std::uint8_t>())},
             {"z", array(type_of<std::complex<float>>())}})
      .run(stream);
  const Gradient gradient{Stencil{"next[0,0] = u + k[0,0] * (u[1,0] - u[0,-1])"},
                          {{"u", array()}, {"k", array()}},
                          {.by = {"k"}, .steps = 3, .feed = pair}};
  gradient.forward(stream, {});
  gradient.backward(stream, {{"u", array()}}, {{"k", array()}});
}

/// Prints each refused launch and each warning, such as that of a fallback, and then "done".
void run_problems(const Gpu& gpu) {
  become(gpu);
  const Stream stream;
  int launches = 0;
  fake::record().on_launch = [&](const fake::Launch& launch, void**) {
    ++launches;
    if (const std::string why = why_refused(launch, gpu); !why.empty()) {
      std::cerr << launch.symbol << " is refused, as " << why << '\n';
    }
  };
  std::vector<planner::Problem> all =
      planner::draw_problems(static_cast<unsigned>(gpu.capability), 1);
  std::ranges::transform(problems, std::back_inserter(all), planner::to_problem);
  for (const planner::Problem& problem : all) {
    const planner::Instance instance{problem};
    instance.step().iterate(stream, 49, instance.feed());
  }
  run_other_kernels(stream);
  std::cerr << (launches > 50 ? "done" : "too few launches");
}

using OtherGpus = ::testing::TestWithParam<Gpu>;

// A process reads a device's attributes once, so each GPU gets a new one.
TEST_P(OtherGpus, PlanCompileAndFitStencils) {
  const int capability = GetParam().capability;
  if (capability >= 100 && !has_cuda(12, 8)) {
    GTEST_SKIP() << "needs CUDA 12.8";
  }
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT((run_problems(GetParam()), std::_Exit(0)), ::testing::ExitedWithCode(0), "^done$");
}

INSTANTIATE_TEST_SUITE_P(, OtherGpus, ::testing::ValuesIn(gpus),
                         [](const auto& gpu) { return fmt::format("Sm{}", gpu.param.capability); });

}  // namespace
}  // namespace kiln::test
