// A histogram kernel, kept as LTO-IR and linked with a user's binning function.
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <kiln/kiln.hpp>
#include <random>
#include <stdexcept>

namespace fs = std::filesystem;
const std::string body_source = R"(__device__ int bin_of(float value);
__global__ void histogram(const float* values, int count, unsigned* bins) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) atomicAdd(&bins[bin_of(values[i])], 1u);
})";
const std::string user_source = R"(__constant__ float edges[3];
__device__ int bin_of(float x) { return (x >= edges[0]) + (x >= edges[1]) + (x >= edges[2]); })";
constexpr int count = 100'003;

void require(bool holds, const std::string& message) {
  if (!holds) {
    throw std::runtime_error{message};
  }
}

int run(const fs::path& folder) {
  const std::string arch = kiln::Device::count() > 0 ? kiln::Device{0}.arch() : "sm_90";
  const kiln::Cache cache{{.directory = folder / "cache"}};
  const auto compile = [&](const std::string& source, const kiln::Cache& in) {
    const kiln::ProgramOptions options{.name = "part.cu", .arch = arch, .cache = in};
    return kiln::Program{source, kiln::SourceType::cpp, options}.compile(kiln::CodeType::ltoir);
  };
  const kiln::ObjectCode body = compile(body_source, cache);
  require(body.origin() == kiln::CacheOrigin::miss, "an empty cache had a hit");
  require(compile(body_source, cache).origin() == kiln::CacheOrigin::memory, "no hit in memory");
  const kiln::Cache reopened{{.directory = folder / "cache"}};
  require(compile(body_source, reopened).origin() == kiln::CacheOrigin::disk, "no hit on disk");
  try {
    compile("\n__device__ int bin_of(float x) { return x / width; }", cache);
    require(false, "an undefined name compiled");
  } catch (const kiln::CompileError& error) {
    const kiln::Diagnostic first = error.diagnostics().at(0);
    require(first.line == 2 && first.severity == kiln::Severity::error, error.log());
  }
  const kiln::Linker linker{{body, compile(user_source, cache)}, {.arch = arch, .cache = cache}};
  linker.link().save(folder / "histogram.kiln");
  const kiln::ObjectCode code = kiln::ObjectCode::from_file(folder / "histogram.kiln");
  require(code.kernel_info("histogram").signature.parameters.at(2).name == "bins",
          "lost signature");
  if (kiln::Device::count() == 0) {
    return 77;
  }

  std::vector<float> values(count);
  std::ranges::generate(values, [i = 0]() mutable { return static_cast<float>(++i * 37 % 101); });
  const kiln::Stream stream;
  const kiln::Module module{code};
  const kiln::Buffer input{stream, values};
  const kiln::Buffer<unsigned> bins{stream, 4};
  const kiln::Kernel kernel = module.kernel("histogram");
  const kiln::LaunchConfig config = kernel.config_for(stream.device(), count);
  const kiln::Graph graph = kiln::Graph::capture(stream, [&] {
    kiln::fill(stream, bins, 0u);
    kiln::launch(stream, config, kernel, input, count, bins);
  });
  for (const auto& edges : {std::vector{25.f, 50.f, 75.f}, std::vector{1.f, 9.5f, 90.f}}) {
    kiln::copy(stream, edges, module.variable<float>(stream, "edges"));
    graph.launch(stream);
    std::vector<unsigned> expected(4);
    for (const float x : values) {
      ++expected[std::ranges::upper_bound(edges, x) - edges.begin()];
    }
    require(bins.to_vector(stream) == expected, "the counts differ from the host's");
  }
  return 0;
}

int main() {
  fs::path folder;
  int status = 1;
  try {
    folder = fs::temp_directory_path() / ("histogram-" + std::to_string(std::random_device{}()));
    fs::create_directory(folder);
    status = run(folder);
  } catch (const std::exception& error) {
    std::cerr << "histogram: " << error.what() << '\n';
  }
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  return status;
}
