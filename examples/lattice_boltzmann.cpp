// Flow along a channel sheds vortices behind a cylinder. The picture shows its speed.

#include <cmath>

#include "example.hpp"

namespace {

bool lattice_boltzmann() {
  constexpr int height = 192;
  constexpr int width = 768;
  constexpr int cells = height * width;
  const kiln::Stream stream;
  const kiln::Buffer<float> first{stream, 9 * cells};
  const kiln::Buffer<float> second{stream, 9 * cells};
  const kiln::Buffer<float> speeds{stream, cells};
  // Each component is an array of its own, which is the fastest layout.
  const kiln::ArrayView f{first, {height, width, 9}, {width, 1, cells}};
  const kiln::ArrayView g{second, {height, width, 9}, {width, 1, cells}};

  std::vector<std::uint8_t> walls;
  for (int at = 0; at < cells; ++at) {
    const int y = at / width;
    walls.push_back(y == 0 || y == height - 1 || std::hypot((at % width) - 120, y - 92) < 18 ? 1
                                                                                             : 0);
  }
  const kiln::Buffer wall_memory{stream, walls};
  const kiln::ArrayView solid{wall_memory, {height, width}};
  for (std::size_t component = 0; component < 9; ++component) {  // At rest.
    kiln::fill(stream, first.subspan(component * cells, cells),
               component == 0  ? 4.F / 9
               : component < 5 ? 1.F / 9
                               : 1.F / 36);
  }

  load_stencil("lattice_boltzmann", {.boundary = kiln::Boundary::wrap})
      .bind({{"f", f}, {"next", g}, {"solid", solid}, {"omega", 1.85}, {"force", 2.5e-6}})
      .iterate(stream, 50'000, {{"f", "next"}});

  const auto measure =
      kiln::Stencil{R"(
    east = f[0,0](1) + f[0,0](5) + f[0,0](8); west = f[0,0](3) + f[0,0](6) + f[0,0](7)
    uy = f[0,0](2) + f[0,0](5) + f[0,0](6) - f[0,0](4) - f[0,0](7) - f[0,0](8)
    speed[0,0] = solid[0,0] ? 0 : hypot(east - west, uy)
    mass += solid ? 0 : east + west + f[0,0](0) + f[0,0](2) + f[0,0](4)
    fluid += !solid)"}
          .bind({{"f", f}, {"solid", solid}, {"speed", kiln::ArrayView{speeds, {height, width}}}});
  measure.run(stream);
  const double density = measure.fetch(stream, "mass") / measure.fetch(stream, "fluid");
  write_picture("lattice_boltzmann.png", speeds.to_vector(stream), width, height);
  fmt::print("The mean density is still {:.4f}. See lattice_boltzmann.png.\n", density);
  return std::abs(density - 1) < 0.01;
}

}  // namespace

int main() { return run_example(lattice_boltzmann); }
