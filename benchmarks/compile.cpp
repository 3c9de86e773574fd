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

/// With the cache off, each sample compiles anew.
Contender by_nvrtc(std::string name, std::string source, Headers headers = {}) {
  const Program program{std::move(source) + "__global__ void k(float* x) { x[threadIdx.x] *= 2; }",
                        {.arch = "sm_90",
                         .headers = std::move(headers),
                         .cache = Cache::none(),
                         .backend = Backend::nvrtc}};
  return {std::move(name), [program] { return time_in<std::milli>([&] { program.compile(); }); }};
}

void host_only_headers(benchmark::State& state) {
  const WithoutPrecompiledHeaders plain;
  compare(state, "milliseconds from source to cubin",
          {by_nvrtc("host code with no include", "void f(int* x) { *x = 1; }\n"),
           by_nvrtc("it uses <algorithm> and <utility>",
                    "#include <algorithm>\n#include <utility>\n"
                    "void f(int* x) { std::sort(x, x + 9); std::swap(x[0], x[1]); }\n")});
}
BENCHMARK(host_only_headers)->Iterations(21);

void host_functions(benchmark::State& state, int count, bool in_headers) {
  const WithoutPrecompiledHeaders plain;
  const auto contender = [&](int functions) {
    std::string source;
    Headers headers;
    for (int index = 0; index < functions; ++index) {
      const std::string function =
          fmt::format("inline int f{0}(int x) {{ return x * {0}; }}\n", index);
      source += in_headers ? fmt::format("#include \"h{}.h\"\n", index) : function;
      if (in_headers) {
        headers.emplace(fmt::format("h{}.h", index), function);
      }
    }
    return by_nvrtc(fmt::format("{} functions", functions), source, headers);
  };
  compare(state, "milliseconds from source to cubin", {contender(count), contender(10 * count)});
}
BENCHMARK_CAPTURE(host_functions, in_one_file, 1000, false)->Iterations(5);
BENCHMARK_CAPTURE(host_functions, in_a_header_each, 200, true)->Iterations(5);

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
