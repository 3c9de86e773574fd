// One gain kernel by name, from fatbins and from nvcc, replayed in memory of our own.
#include <atomic>
#include <bit>
#include <filesystem>
#include <iostream>
#include <kiln/kiln.hpp>
#include <numeric>
#include <random>
#include <stdexcept>

#if __has_include("gain_code.h")
#include "gain_code.h"
#endif

namespace fs = std::filesystem;
const std::string source = R"(__constant__ float bias;
template <class T> __global__ void gain(const T* in, T* out, int count, T factor) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = factor * in[i] + bias;
}
__global__ void checksum(const unsigned* words, int count, unsigned* sum) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(sum, words[i]);
})";
constexpr int count = 1000;

void require(bool holds, const std::string& message) {
  if (!holds) {
    throw std::runtime_error{message};
  }
}

/// Hands out one block from its start on, and never uses a part again.
struct Arena : kiln::Allocator {
  explicit Arena(kiln::DeviceSpan<std::byte> block) : memory{block} {}
  void* allocate(kiln::StreamRef, std::size_t bytes) override {
    const std::size_t start = taken.fetch_add((bytes + 255) / 256 * 256);
    return start + bytes <= memory.size() ? memory.data() + start : nullptr;
  }
  void deallocate(kiln::StreamRef, void*, std::size_t) noexcept override {}
  void trim() override {}

  kiln::DeviceSpan<std::byte> memory;
  std::atomic<std::size_t> taken = 0;
};

int run(const fs::path& folder) {
  kiln::set_default_cache(kiln::Cache::none());
  kiln::set_kept_code_max_size(16 << 20);
  const std::string arch = kiln::Device::count() > 0 ? kiln::Device{0}.arch() : "sm_90";
  const kiln::ToolkitInfo tools = kiln::toolkit_info();
  std::vector<kiln::ObjectCode> codes;
  if (tools.nvfatbin.found) {
    const kiln::Program for_all{source, {.archs = {"sm_80", "sm_90", "compute_80"}}};
    for_all.compile(kiln::CodeType::fatbin, {"gain<float>"}).save(folder / "gain.kiln");
    codes.push_back(kiln::ObjectCode::from_file(folder / "gain.kiln"));
  }
  if (tools.nvcc.found && tools.host_compiler.found) {
    const kiln::Program by_nvcc{source, {.arch = arch, .backend = kiln::Backend::nvcc}};
    codes.push_back(by_nvcc.compile(kiln::CodeType::cubin, {"gain<float>"}));
    require(codes.back().made_by() == kiln::Backend::nvcc, "nvcc did not compile");
  }
#if __has_include("gain_code.h")
  codes.push_back(kiln::ObjectCode::from_bytes(gain_code, gain_code_size));
#endif
  for (const kiln::ObjectCode& code : codes) {
    require(code.kernel_info("gain<float>").signature.parameters.at(3).name == "factor",
            "lost signature");
  }
  if (kiln::Device::count() == 0) {
    return 77;
  }

  const kiln::Stream stream;
  const kiln::MemoryPool pool{stream.device()};
  pool.set_max_size(1 << 20);
  const kiln::Buffer<std::byte> block{stream, 1 << 16};
  require(pool.max_size() == 1 << 20 && pool.used() >= block.size(), "the pool miscounts");
  std::vector<float> values(count);
  std::iota(values.begin(), values.end(), -100.0f);
  const auto arena = std::make_shared<Arena>(block);
  pool.set_allocator(arena);
  const kiln::Buffer in{stream, values}, out{stream, values};
  pool.set_allocator(nullptr);
  require(arena->taken >= 2 * count * sizeof(float), "the allocator was not asked");

  const kiln::Program program{source};
  std::vector kernels{program.kernel("gain<float>")};
  for (const kiln::ObjectCode& code : codes) {
    kernels.push_back(kiln::Module{code}.kernel("gain<float>"));
  }
  const kiln::Kernel checksum = program.kernel("checksum");
  const kiln::Buffer<unsigned> sum{stream, 1};
  const kiln::LaunchConfig config{.grid = count / 128 + 1, .block = 128};
  const auto work = [&](const kiln::Kernel& gain, float factor) {
    kiln::launch(stream, config, gain, in, out, count, factor);
    kiln::fill(stream, sum, 0u);
    kiln::launch(stream, config, checksum, kiln::reinterpret(out), count, sum);
  };
  kiln::Graph graph = kiln::Graph::capture(stream, [&] { work(kernels[0], 1); });
  float factor = 1;
  for (const kiln::Kernel& gain : kernels) {
    factor += 1;
    kiln::fill(stream, gain.module().variable<float>(stream, "bias"), 0.5f);
    graph.update(stream, [&] { work(gain, factor); });
    graph.launch(stream);
    std::vector<float> expected;
    unsigned expected_sum = 0;
    for (const float value : values) {  // Every value is exact in a float.
      expected.push_back(factor * value + 0.5f);
      expected_sum += std::bit_cast<unsigned>(expected.back());
    }
    require(out.to_vector(stream) == expected, "the values differ from the host's");
    require(sum.to_vector(stream)[0] == expected_sum, "the checksum differs from the host's");
  }
  pool.trim();
  require(pool.reserved() >= block.size(), "the pool gave away memory in use");
  return 0;
}

int main() {
  fs::path folder;
  int status = 1;
  try {
    folder = fs::temp_directory_path() / ("shipped-" + std::to_string(std::random_device{}()));
    fs::create_directory(folder);
    status = run(folder);
  } catch (const std::exception& error) {
    std::cerr << "shipped: " << error.what() << '\n';
  }
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  return status;
}
