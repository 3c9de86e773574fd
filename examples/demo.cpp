// Compiles a heat stencil, links a user's source term into it by LTO, and runs it on a stream that
// the CUDA runtime made. Usage: kiln_demo [PICTURE]

#include <cuda_runtime_api.h>
#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <kiln/kiln.hpp>
#include <memory>
#include <vector>

#include "demo_kernels.hpp"
#include "heat_source.cuh"
#include "picture.hpp"

namespace {

constexpr int size = 512;
constexpr std::size_t cells = std::size_t{size} * size;
constexpr int steps = 2000;
constexpr float dt = 0.2F;

auto timed(std::string_view label, auto work) {
  const auto start = std::chrono::steady_clock::now();
  auto result = work();
  const kiln::Milliseconds taken = std::chrono::steady_clock::now() - start;
  std::string remark;
  if constexpr (requires { result.origin(); }) {
    remark = result.origin() == kiln::CacheOrigin::miss ? "" : ", from the cache";
  }
  fmt::print("{:<32}{:8.1f} ms{}\n", label, taken.count(), remark);
  return result;
}

kiln::ObjectCode build(const std::string& arch, const std::string& kernel) {
  const auto compile = [&](const std::string& file, const std::vector<std::string>& names) {
    const kiln::Program program{
        demo_kernels().at(file), kiln::SourceType::cpp, {.name = file, .arch = arch}};
    return timed("compile " + file, [&] { return program.compile(kiln::CodeType::ltoir, names); });
  };
  const kiln::Linker linker{{compile("heat.cu", {kernel}), compile("heat_source.cuh", {})},
                            {.arch = arch, .lto = true}};
  return timed("link with LTO", [&] { return linker.link(); });
}

std::vector<float> solve_on_device(const kiln::Kernel& heat_step) {
  cudaStream_t stream = nullptr;
  if (const cudaError_t error = cudaStreamCreate(&stream); error != cudaSuccess) {
    throw std::runtime_error{cudaGetErrorString(error)};
  }
  const std::shared_ptr<CUstream_st> owner{stream, cudaStreamDestroy};

  kiln::Buffer<float> u{stream, cells};
  kiln::Buffer<float> next{stream, cells};
  kiln::fill(stream, u, 0);
  kiln::fill(stream, next, 0);
  const kiln::LaunchConfig config{.grid = {size / 32, size / 8}, .block = {32, 8}};

  const kiln::Event start{stream, {.timing = true}};
  for (int step = 0; step < steps; ++step) {
    kiln::launch(stream, config, heat_step, u, next, size, dt);
    std::swap(u, next);
  }
  const kiln::Milliseconds taken = kiln::Event{stream, {.timing = true}} - start;
  fmt::print("{:<32}{:8.1f} ms\n", fmt::format("{} steps on the GPU", steps), taken.count());
  return u.to_vector(stream);
}

std::vector<double> solve_on_host() {
  const auto coordinate = [](std::size_t index) { return static_cast<float>(index) / size; };
  std::vector<double> source(cells);
  for (std::size_t at = 0; at < cells; ++at) {
    source[at] = heat_source(coordinate(at % size), coordinate(at / size));
  }
  std::vector<double> u(cells);
  std::vector<double> next(cells);
  for (int step = 0; step < steps; ++step, u.swap(next)) {
    for (std::size_t row = size; row < cells - size; row += size) {
      for (std::size_t at = row + 1; at < row + size - 1; ++at) {
        const double laplacian = u[at - 1] + u[at + 1] + u[at - size] + u[at + size] - (4 * u[at]);
        next[at] = u[at] + (dt * (laplacian + source[at]));
      }
    }
  }
  return u;
}

double relative_error(const std::vector<float>& values, const std::vector<double>& expected) {
  double error = 0;
  double norm = 0;
  for (std::size_t at = 0; at < cells; ++at) {
    error += std::pow(values[at] - expected[at], 2);
    norm += std::pow(expected[at], 2);
  }
  return std::sqrt(error / norm);
}

bool run(const std::string& picture) {
  const bool has_gpu = kiln::Device::count() > 0;
  const std::string name = kiln::template_name<float>("heat_step");
  const kiln::ObjectCode code = build(has_gpu ? kiln::Device{0}.arch() : "sm_90", name);

  const kiln::KernelInfo& info = code.kernel_info(name);
  const kiln::Resources used = info.resources.value_or(kiln::Resources{});
  fmt::print("\n{} for {}\n  {} registers, {} bytes of shared memory\n\n", to_string(info),
             code.arch(), used.registers, used.shared_memory);
  if (!has_gpu) {
    fmt::print("Compiled and linked, but not run: launching needs a GPU, and none was found.\n");
    return true;
  }

  const std::vector<float> field = solve_on_device(kiln::Module{code}.kernel(name));
  const double error = relative_error(field, timed("the same on the host", solve_on_host));
  write_picture(picture, field, size, size);
  const bool agrees = error < 1e-4;
  fmt::print("\n{} {} the host, with a relative error of {:.1e}. See {}.\n", kiln::Device{0}.name(),
             agrees ? "agrees with" : "DISAGREES with", error, picture);
  return agrees;
}

}  // namespace

int main(int count, char** arguments) {
  try {
    return run(count > 1 ? arguments[1] : "heat.png") ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
