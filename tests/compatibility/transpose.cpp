// A tiled transpose: compiled ahead as a batch, tuned, and timed.
#include <algorithm>
#include <filesystem>
#include <iostream>
#include <kiln/kiln.hpp>
#include <random>
#include <stdexcept>

namespace fs = std::filesystem;
const std::string source = R"(template <class T, int Tile>
__global__ void transpose(const T* in, T* out, int ny, int nx) {
  __shared__ T tile[Tile][Tile + 1];
  const int left = blockIdx.x * Tile, top = blockIdx.y * Tile, x = threadIdx.x;
  for (int y = threadIdx.y; y < Tile; y += blockDim.y)
    if (top + y < ny && left + x < nx) tile[y][x] = in[(top + y) * nx + left + x];
  __syncthreads();
  for (int y = threadIdx.y; y < Tile; y += blockDim.y)
    if (left + y < nx && top + x < ny) out[(left + y) * ny + top + x] = tile[x][y];
})";
constexpr int ny = 500, nx = 777;

void require(bool holds, const std::string& message) {
  if (!holds) {
    throw std::runtime_error{message};
  }
}

kiln::LaunchConfig config_of(const kiln::Variant& variant) {
  const auto tile = variant["Tile"], rows = variant["rows"];
  return {.grid = {(nx - 1) / tile + 1, (ny - 1) / tile + 1}, .block = {tile, rows}};
}

int run(const fs::path& folder) {
  kiln::set_default_cache(kiln::Cache{{.directory = folder / "cache"}});
  const std::string arch = kiln::Device::count() > 0 ? kiln::Device{0}.arch() : "sm_90";
  const kiln::Program program{source, kiln::SourceType::cpp, {.arch = arch}};
  kiln::CompileService service{{.max_workers = 2}};
  std::vector<kiln::Job> batch;
  for (const int tile : {16, 32}) {
    const std::string name = kiln::template_name<float>("transpose", tile);
    batch.push_back({program, kiln::CodeType::cubin, {name}});
  }
  for (auto& future : service.submit(batch)) {
    require(future.get().arch() == arch, "wrong target");
  }
  const auto origin = program.compile(kiln::CodeType::cubin, {"transpose<float, 32>"}).origin();
  require(origin != kiln::CacheOrigin::miss, "the batch did not warm the cache");
  if (kiln::Device::count() == 0) {
    return 77;
  }
  std::vector<float> matrix(ny * nx), expected(ny * nx);
  for (int i = 0; i < ny * nx; ++i) {
    matrix[i] = expected[i % nx * ny + i / nx] = float(i);
  }
  const kiln::Stream stream;
  const kiln::Buffer in{stream, matrix}, out{stream, std::vector(matrix.size(), -1.0f)};
  const auto is_right = [&] { return out.to_vector(stream) == expected; };
  const kiln::TuneSpace space{
      .template_arguments = {{"T", {"float"}}, {"Tile", {16, 32}}},
      .launch = {{"rows", {4, 8, 32}}},
      .allows = [](const kiln::Variant& v) { return v["rows"] <= v["Tile"]; }};
  const kiln::TuneOptions options{.size = in.size(), .check = is_right, .directory = folder};
  const auto tune = [&] {
    return kiln::tune(stream, program, "transpose", space, options, config_of, in, out, ny, nx);
  };
  const kiln::Tuned tuned = tune(), stored = tune();
  const auto works = [](const kiln::Trial& trial) { return trial.problem.empty(); };
  require(std::ranges::count_if(tuned.trials, works) == 5, "not every allowed variant worked");
  require(stored.trials.empty() && stored.variant == tuned.variant, "the winner was not stored");
  const kiln::Event start{stream, {.timing = true}};
  kiln::launch(stream, config_of(tuned.variant), tuned.kernel, in, out, ny, nx);
  const kiln::Milliseconds taken = kiln::Event{stream, {.timing = true}} - start;
  std::cout << to_string(tuned.variant) << ": " << taken.count() << " ms\n";
  require(is_right(), "the transpose differs from the host's");
  return 0;
}

int main() {
  fs::path folder;
  int status = 1;
  try {
    folder = fs::temp_directory_path() / ("transpose-" + std::to_string(std::random_device{}()));
    status = run(folder);
  } catch (const std::exception& error) {
    std::cerr << "transpose: " << error.what() << '\n';
  }
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  return status;
}
