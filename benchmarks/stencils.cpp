#include <fmt/core.h>

#include <regex>

#include "arena.hpp"
#include "benchmark_kernels.hpp"
#include "contest.hpp"
#include "saxpy.hpp"

namespace kiln::bench {
namespace {

template <class Real>
Kernel one_thread_a_cell(const std::string& text, std::size_t rank, std::int64_t size,
                         std::int64_t reach) {
  std::string expression =
      std::regex_replace(text.substr(text.find("= (") + 1), std::regex{R"(\s+)"}, " ");
  expression = std::regex_replace(expression, std::regex{R"(([\d.]+)\*u\[([^\]]*)\])"},
                                  fmt::format("Real($1) * AT{}($2)", rank));
  const ProgramOptions options{
      .defines = {"Real=" + type_name<Real>(), fmt::format("SIZE={}", size),
                  fmt::format("RANK={}", rank), fmt::format("REACH={}", reach),
                  "EXPRESSION=" + expression}};
  return Module{
      Program{benchmark_kernels().at("one_thread_a_cell.cu"), SourceType::cpp, options}.compile()}
      .kernel("sweep");
}

template <class Real>
void one_sweep(benchmark::State& state, const std::string& name) {
  if (!has_gpu(state)) {
    return;
  }
  const Arena<Real> arena{3};
  const std::string& text = benchmark_kernels().at(name + ".stencil");
  const std::size_t rank = Stencil{text}.rank();
  const std::int64_t size = rank == 2 ? 8192 : 512;
  const auto view = [&](std::size_t index, std::int64_t extent, bool fortran = false) {
    const Extents strides = rank == 2 ? Extents{1, extent} : Extents{1, extent, extent * extent};
    return ArrayView{arena.arrays[index], std::vector(rank, extent), fortran ? strides : Extents{}};
  };
  const auto bind = [&](Boundary boundary, std::int64_t extent, bool fortran = false) {
    return Stencil{text, {.boundary = boundary}}.bind(
        {{"u", view(0, extent, fortran)}, {"next", view(1, extent, fortran)}});
  };
  const Box inner = bind(Boundary::ghost, size).box();
  const auto usual = [&](std::int64_t extent) -> std::function<void()> {
    return [&, kernel = one_thread_a_cell<Real>(text, rank, extent, inner.begin[0]), extent] {
      launch(arena.stream,
             {.grid = {size / 128, size / 2, rank == 2 ? 1 : extent}, .block = {128, 2}}, kernel,
             arena.arrays[0], arena.arrays[2]);
    };
  };
  const auto checked = [&](const char* label, Boundary boundary, std::int64_t extent) {
    const BoundStencil bound = bind(boundary, extent);
    const std::string here = rank == 2 ? "[0,0]" : "[0,0,0]";
    const BoundStencil difference = Stencil{fmt::format("error max= abs(a{0} - b{0})", here)}.bind(
        {{"a", view(1, extent)}, {"b", view(2, extent)}},
        {.box = bind(Boundary::ghost, extent).box()});
    fill(arena.stream, arena.arrays[1], NAN);
    bound.run(arena.stream);
    usual(extent)();
    difference.run(arena.stream);
    if (!(difference.fetch(arena.stream, "error") < 20 * std::numeric_limits<Real>::epsilon())) {
      throw std::runtime_error{name + " gave a wrong result"};
    }
    return arena.sweep_rate(label, bound);
  };
  compare(state, "billions of cells a second",
          {arena.copy_rate(rank == 2 ? max_cells / 2 : max_cells, 1),
           checked("ghost", Boundary::ghost, size), checked("wrap", Boundary::wrap, size),
           checked("reflect", Boundary::reflect, size),
           checked("ghost, one cell smaller", Boundary::ghost, size - 1),
           arena.sweep_rate("ghost, Fortran order", bind(Boundary::ghost, size, true)),
           arena.rate("one thread a cell", std::pow(inner.end[0] - inner.begin[0], rank),
                      usual(size))});
}

/// The GPU tests and the examples check these two.
template <class Real>
void applications(benchmark::State& state) {
  if (!has_gpu(state)) {
    return;
  }
  const Arena<Real> arena{4};
  const auto cube = [&](std::size_t index) {
    return ArrayView{arena.arrays[index], {512, 512, 512}};
  };
  const BoundStencil acoustic =
      Stencil{benchmark_kernels().at("acoustic.stencil")}.bind({{"u", cube(0)},
                                                                {"next", cube(1)},
                                                                {"previous", cube(2)},
                                                                {"speed", cube(3)},
                                                                {"dt", 0.1},
                                                                {"h", 1}});

  constexpr int height = 3072;
  constexpr int width = 4096;
  const auto lattice = [&](std::size_t index) {
    return ArrayView{arena.arrays[index], {height, width, 9}, {width, 1, height * width}};
  };
  const Buffer<std::uint8_t> solid{arena.stream, height * width};
  fill(arena.stream, solid, 0);
  const BoundStencil flow =
      Stencil{benchmark_kernels().at("lattice_boltzmann.stencil"), {.boundary = Boundary::wrap}}
          .bind({{"f", lattice(0)},
                 {"next", lattice(1)},
                 {"solid", ArrayView{solid, {height, width}}},
                 {"omega", 1.8},
                 {"force", 1e-6}});
  compare(state, "GB a second of the bytes that must move",
          {arena.copy_rate(max_cells, 2 * sizeof(Real)),
           arena.sweep_rate("acoustic", acoustic, 4 * sizeof(Real)),
           arena.sweep_rate("lattice Boltzmann", flow, (18 * sizeof(Real)) + 1)});
}

void stencil_call(benchmark::State& state) {
  if (!has_gpu(state)) {
    return;
  }
  const Saxpy saxpy;
  const BoundStencil bound = Stencil{benchmark_kernels().at("star2d5.stencil")}.bind(
      {{"u", ArrayView{saxpy.x, {4, 8}}}, {"next", ArrayView{saxpy.y, {4, 8}}}});
  CUfunction function = saxpy.function();
  auto* const driver = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
  compare(state, "host nanoseconds for a call on a tiny grid",
          {saxpy.host_cost("cuLaunchKernel", [&] { saxpy.launch_bare(driver, function); }),
           saxpy.host_cost("BoundStencil::run", [&] { bound.run(saxpy.stream); })});
}
BENCHMARK(stencil_call)->Iterations(501);

const bool registered = [] {
  for (const std::string name :
       {"star2d5", "box2d9", "box2d25", "star3d7", "box3d27", "star3d25"}) {
    benchmark::RegisterBenchmark(("stencil/" + name + "/float").c_str(), one_sweep<float>, name)
        ->Iterations(9);
    benchmark::RegisterBenchmark(("stencil/" + name + "/double").c_str(), one_sweep<double>, name)
        ->Iterations(9);
  }
  benchmark::RegisterBenchmark("stencil/applications/float", applications<float>)->Iterations(9);
  benchmark::RegisterBenchmark("stencil/applications/double", applications<double>)->Iterations(9);
  return true;
}();

}  // namespace
}  // namespace kiln::bench
