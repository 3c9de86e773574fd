// A pulse of light is focused by a round lens, in a metal box. The picture shows the electric
// field.

#include <cmath>

#include "example.hpp"

namespace {

bool fdtd() {
  constexpr int height = 512;
  constexpr int width = 896;
  constexpr std::size_t cells = std::size_t{height} * width;
  constexpr double dt = 0.5;
  const kiln::Stream stream;
  const kiln::Buffer<float> memory{stream, 5 * cells};
  const auto field = [&](std::size_t index) {
    return kiln::ArrayView{memory.subspan(index * cells, cells), {height, width}};
  };
  const std::vector<kiln::StencilArgument> arguments{
      {"ez", field(0)}, {"hx", field(1)}, {"hy", field(2)}, {"permittivity", field(3)}, {"dt", dt}};

  kiln::Stencil{R"(
    pulse(x, y) = exp(-((x - 160) / 45)**2 - (y / 125)**4) * cos(x / 3.5)
    x = index(1); y = index(0) - extent(0) / 2
    ez[0,0] = pulse(x, y)
    hx[0,0] = 0
    hy[0,0] = -pulse(x + 0.5 + dt/2, y)  # Half a cell on and half a step back, so it goes right.
    permittivity[0,0] = hypot(x - 440, y) < 150 ? 2 : 1)"}
      .bind(arguments)
      .run(stream);

  // On metal, ez is zero. At the high end of an axis, `odd` puts that wall half a cell beyond the
  // array. At the low end the first cells are the wall, and reflecting hx and hy keeps them at
  // zero.
  const kiln::StencilOptions walls{.boundary = kiln::Boundary::reflect,
                                   .boundaries = {{"ez", {{kiln::Boundary::odd}}}}};

  // Yee's scheme conserves this exactly. Magnetic cells on a wall are half inside the box.
  const auto measure = kiln::Stencil{R"(
    inside(place, size) = place == size - 1 ? 0.5 : 1
    along_x = inside(index(0), extent(0)) * hx[0,0] * (hx - dt * (ez[1,0] - ez))
    along_y = inside(index(1), extent(1)) * hy[0,0] * (hy + dt * (ez[0,1] - ez))
    energy += permittivity[0,0] * ez**2 + along_x + along_y
    peak max= abs(ez))",
                                     walls}
                           .bind(arguments);
  measure.run(stream);
  const double first_energy = measure.fetch(stream, "energy");

  load_stencil("fdtd", walls).bind(arguments).iterate(stream, 1400);

  measure.run(stream);
  const double drift = (measure.fetch(stream, "energy") / first_energy) - 1;
  const double peak = measure.fetch(stream, "peak");
  kiln::Stencil{"shade[0,0] = sqrt(abs(ez[0,0])) + 0.15 * (permittivity[0,0] > 1)"}
      .bind({{"ez", field(0)}, {"permittivity", field(3)}, {"shade", field(4)}})
      .run(stream);
  write_picture("fdtd.png", kiln::Buffer{stream, memory.subspan(4 * cells)}.to_vector(stream),
                width, height);
  fmt::print(
      "The lens has raised the peak from 1 to {:.2f}, and the energy has changed by {:.0e}. "
      "See fdtd.png.\n",
      peak, drift);
  return peak > 1.5 && std::abs(drift) < 1e-4;
}

}  // namespace

int main() { return run_example(fdtd); }
