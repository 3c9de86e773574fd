#include <fmt/core.h>
#include <nvrtc.h>

#include <kiln/kiln.hpp>

#include "benchmark_kernels.hpp"
#include "contest.hpp"
#include "scratch.hpp"

namespace kiln::bench {
namespace {

/// A program that no cache has seen.
Program fresh_program(const std::string& file, const Cache& cache) {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return Program{fmt::format("{}// {}\n", benchmark_kernels().at(file), now),
                 SourceType::cpp,
                 {.arch = "sm_90", .cache = cache}};
}

/// The least that gets a cubin out of the same NVRTC, with the same flags.
double time_raw_nvrtc(const Program& program) {
  const NativeHandle library = program.handle();
#define NVRTC(name) library.function<decltype(name)>(#name)
  const std::vector<std::string> flags = program.flags();
  std::vector<const char*> pointers;
  std::ranges::transform(flags, std::back_inserter(pointers), &std::string::c_str);
  return time_in<std::milli>([&] {
    nvrtcProgram raw = nullptr;
    std::size_t size = 0;
    NVRTC(nvrtcCreateProgram)(&raw, program.source().c_str(), "raw.cu", 0, nullptr, nullptr);
    if (NVRTC(nvrtcCompileProgram)(raw, static_cast<int>(flags.size()), pointers.data()) != 0) {
      throw std::runtime_error{"raw NVRTC failed"};
    }
    NVRTC(nvrtcGetCUBINSize)(raw, &size);
    NVRTC(nvrtcGetCUBIN)(raw, std::string(size, '\0').data());
    NVRTC(nvrtcDestroyProgram)(&raw);
  });
#undef NVRTC
}

void cold_compile(benchmark::State& state, const std::string& file) {
  const Scratch scratch;
  const Cache cache{{.directory = scratch.path}};
  compare(state, "milliseconds from source to cubin",
          {{"raw NVRTC", [&] { return time_raw_nvrtc(fresh_program(file, cache)); }},
           {"kiln::Program, storing it in the cache",
            [&] { return time_in<std::milli>([&] { fresh_program(file, cache).compile(); }); }}});
}
BENCHMARK_CAPTURE(cold_compile, small, "saxpy.cu")->Iterations(51);
BENCHMARK_CAPTURE(cold_compile, cub, "block_sum.cu")->Iterations(5);

void standard_headers(benchmark::State& state) {
  const auto contender = [](const char* name, const char* file) {
    return Contender{
        name, [file] {
          return time_in<std::milli>([&] { fresh_program(file, Cache::none()).compile(); });
        }};
  };
  compare(
      state, "milliseconds from source to cubin",
      {contender("no include", "saxpy.cu"), contender("<cmath> and <cstdint>", "with_headers.cu")});
}
BENCHMARK(standard_headers)->Iterations(51);

}  // namespace
}  // namespace kiln::bench
