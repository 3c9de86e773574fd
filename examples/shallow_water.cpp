// Three round dams break on a torus, and their bores run through each other. The picture shows the
// water's depth.

#include <cmath>

#include "example.hpp"

namespace {

bool shallow_water() {
  constexpr int size = 512;
  constexpr std::size_t cells = std::size_t{size} * size;
  const kiln::Stream stream;
  const kiln::Buffer<float> memory{stream, 3 * cells};
  const auto field = [&](std::size_t index) {
    return kiln::ArrayView{memory.subspan(index * cells, cells), {size, size}};
  };
  const auto h = field(0);
  const auto p = field(1);
  const auto q = field(2);

  kiln::Stencil{R"(
    dam(y, x, radius) = hypot(index(0) - y, index(1) - x) < radius
    h[0,0] = 1 + dam(200, 190, 45) + dam(230, 340, 30) + dam(340, 250, 35)
    p[0,0] = 0; q[0,0] = 0)"}
      .bind({{"h", h}, {"p", p}, {"q", q}})
      .run(stream);

  const auto measure = kiln::Stencil{"volume += h[0,0]; deepest max= h"}.bind({{"h", h}});
  measure.run(stream);
  const double first_volume = measure.fetch(stream, "volume");

  load_stencil("shallow_water", {.boundary = kiln::Boundary::wrap})
      .bind({{"h", h}, {"p", p}, {"q", q}, {"dt", 0.2}})
      .iterate(stream, 500);

  measure.run(stream);
  const double drift = (measure.fetch(stream, "volume") / first_volume) - 1;
  const double deepest = measure.fetch(stream, "deepest");
  write_picture("shallow_water.png",
                kiln::Buffer{stream, memory.subspan(0, cells)}.to_vector(stream), size, size);
  fmt::print(
      "The greatest depth has fallen from 2 to {:.2f}, and the volume has changed by "
      "{:.0e}. See shallow_water.png.\n",
      deepest, drift);
  return deepest > 1.1 && deepest < 1.8 && std::abs(drift) < 1e-4;
}

}  // namespace

int main() { return run_example(shallow_water); }
