// The 2-D wave equation in a varying medium: first left to itself, then driven by a source.
#include <algorithm>
#include <cmath>
#include <iostream>
#include <kiln/kiln.hpp>
#include <stdexcept>

const std::string equation = R"(lap = u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u[0,0]
next[0,0] = 2*u[0,0] - previous[0,0] + (dt * speed[0,0])**2 * lap
peak max= abs(next[0,0]))";
const std::string source = R"(#include <kiln/strided_view.cuh>
__global__ void inject(kiln::StridedView<double, 2> u, int y, int x, double a) { u(y, x) += a; })";
constexpr int ny = 48, nx = 64, free_steps = 37, driven_steps = 20;
constexpr double dt = 0.4, wall = 0.25;

void require(bool holds, const std::string& message) {
  if (!holds) {
    throw std::runtime_error{message};
  }
}

int run() {
  using enum kiln::Boundary;
  kiln::set_default_cache(kiln::Cache::none());
  const std::string arch = kiln::Device::count() > 0 ? kiln::Device{0}.arch() : "sm_90";
  const auto compile = [&](const std::string& text) {
    const kiln::Program program{text, kiln::SourceType::cpp, {.arch = arch}};
    return program.compile(kiln::CodeType::cubin);
  };
  const kiln::Stencil wave{equation, {.axes = {{wrap}, {constant, nearest, wall}}}};
  require(wave.rank() == 2 && wave.fields().size() == 4, "the equation was misread");
  require(compile(wave.source(kiln::type_of<double>())).arch() == arch, "wrong target");
  const kiln::ObjectCode injector = compile(source);
  if (kiln::Device::count() == 0) {
    return 77;
  }

  std::vector<double> u(ny * nx), previous(ny * nx), next(ny * nx), speed(ny * nx);
  for (int i = 0; i < ny * nx; ++i) {
    u[i] = std::sin(0.05 * i);
    previous[i] = 0.9 * u[i];
    speed[i] = 1 + 0.05 * (i % 7);
  }
  const kiln::Stream stream;
  const kiln::Buffer d_u{stream, u}, d_previous{stream, previous}, d_speed{stream, speed};
  const kiln::Buffer<double> d_next{stream, next.size()};
  const kiln::ArrayView<double> a{d_previous, {ny, nx}}, b{d_u, {ny, nx}}, c{d_next, {ny, nx}};
  const kiln::ArrayView<const double> v{d_speed, {ny, nx}};
  const auto step = wave.bind({{"previous", a}, {"u", b}, {"next", c}, {"speed", v}, {"dt", dt}});
  step.iterate(stream, free_steps, {{"previous", "u"}, {"u", "next"}});
  const kiln::Kernel inject = kiln::Module{injector}.kernel("inject");
  kiln::TimeLoop loop{step, {{"previous", "u"}, {"u", "next"}}};
  for (int time = 0; time < driven_steps; ++time) {
    loop.advance(stream);
    const kiln::ArrayView<double> now = loop.array("u");
    kiln::launch(stream, {.grid = 1, .block = 1}, inject, now, 20, 30, std::cos(0.3 * time));
  }
  loop.settle(stream);

  double peak = 0;
  for (int time = -free_steps; time < driven_steps; ++time) {
    peak = 0;
    for (int i = 0; i < ny * nx; ++i) {
      const double up = u[(i + (ny - 1) * nx) % (ny * nx)], down = u[(i + nx) % (ny * nx)];
      const double left = i % nx > 0 ? u[i - 1] : wall, right = i % nx < nx - 1 ? u[i + 1] : u[i];
      const double lap = up + down + left + right - 4 * u[i];
      next[i] = 2 * u[i] - previous[i] + std::pow(dt * speed[i], 2) * lap;
      peak = std::max(peak, std::abs(next[i]));
    }
    previous = u;
    u = next;
    if (time >= 0) {
      u[20 * nx + 30] += std::cos(0.3 * time);
    }
  }
  const auto near = [](double a, double b) { return std::abs(a - b) < 1e-9; };
  require(near(step.fetch(stream, "peak"), peak), "the peak differs from the host's");
  require(std::ranges::equal(d_u.to_vector(stream), u, near), "u differs from the host's");
  require(std::ranges::equal(d_previous.to_vector(stream), previous, near), "previous differs");
  return 0;
}

int main() {
  try {
    return run();
  } catch (const std::exception& error) {
    std::cerr << "waves: " << error.what() << '\n';
    return 1;
  }
}
