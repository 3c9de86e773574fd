#include <fmt/core.h>

#include <kiln/kiln.hpp>

#include "contest.hpp"
#include "raw_nvrtc.hpp"
#include "reduction_kernels.hpp"
#include "scratch.hpp"

namespace kiln::bench {
namespace {

void cold_compile(benchmark::State& state, const std::string& file) {
  const WithoutPrecompiledHeaders plain;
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
  const WithoutPrecompiledHeaders plain;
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

void precompiled_headers(benchmark::State& state) {
  const Scratch scratch;
  const Cache cache{{.directory = scratch.path}};
  const auto compile = [&] { fresh_program("block_sum.cu", cache).compile(); };
  state.counters["2 the first"] = time_in<std::milli>(compile);
  state.counters["3 the second, which precompiles"] = time_in<std::milli>(compile);
  compare(state, "milliseconds for a CUB kernel",
          {{"raw NVRTC", [&] { return time_raw_nvrtc(fresh_program("block_sum.cu", cache)); }},
           {"kiln::Program, the third and later", [&] { return time_in<std::milli>(compile); }}});
}
BENCHMARK(precompiled_headers)->Iterations(5);

void new_operator(benchmark::State& state) {
  const Scratch scratch;
  const Cache cache{{.directory = scratch.path}};
  const std::string& reduce = reduction_kernels().at("reduce.cu");
  const ProgramOptions options{.arch = "sm_90", .cache = cache};
  const ObjectCode kept = Program{reduce, SourceType::cpp, options}.compile(CodeType::ltoir);
  const auto fresh_operator = [count = 0]() mutable {
    return fmt::format("#define COMBINE a + b * {}.5f\n{}", ++count,
                       reduction_kernels().at("operator.cu"));
  };
  const auto whole = [&, next = fresh_operator]() mutable {
    return time_raw_nvrtc(Program{reduce + next(), SourceType::cpp, options});
  };
  const auto linked = [&, next = fresh_operator]() mutable {
    return time_in<std::milli>([&] {
      const ObjectCode code = Program{next(), SourceType::cpp, options}.compile(CodeType::ltoir);
      Linker{{kept, code},
             {.arch = "sm_90",
              .kernels_used = {"reduce"},
              .drop_unused_variables = true,
              .cache = cache}}
          .link()
          .kernel_info("reduce");
    });
  };
  compare(state, "milliseconds for a CUB reduction with a new operator",
          {{"raw NVRTC, compiling it whole", whole},
           {"Kiln, compiling the operator and linking", linked}});
}
BENCHMARK(new_operator)->Iterations(7);

}  // namespace
}  // namespace kiln::bench
