#include "raw_nvrtc.hpp"

#include <fmt/core.h>
#include <nvrtc.h>

#include "benchmark_kernels.hpp"
#include "contest.hpp"

namespace kiln::bench {

Program fresh_program(const std::string& file, const Cache& cache) {
  const auto now = std::chrono::system_clock::now().time_since_epoch().count();
  return Program{
      fmt::format("{}__device__ long long stamp = {};\n", benchmark_kernels().at(file), now),
      SourceType::cpp,
      {.arch = "sm_90", .cache = cache}};
}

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

}  // namespace kiln::bench
