// Heat spreads from a hot edge round two insulating discs, until no cell changes much in a step.

#include "example.hpp"

namespace {

bool heat() {
  constexpr int size = 256;
  const kiln::Stream stream;
  const kiln::Buffer<float> memory{stream, 3 * size * size};
  const auto field = [&](std::size_t index) {
    return kiln::ArrayView{memory.subspan(index * size * size), {size, size}};
  };
  const auto u = field(0);
  const auto v = field(1);
  const auto kappa = field(2);

  kiln::Stencil{R"(
    y = index(0) / extent(0); x = index(1) / extent(1)
    u[0,0] = index(1) == 0
    kappa[0,0] = min(hypot(x - 0.2, y - 0.3), hypot(x - 0.35, y - 0.7)) < 0.12 ? 0.002 : 1)"}
      .bind({{"u", u}, {"kappa", kappa}})
      .run(stream);

  const kiln::BoundStencil step = load_stencil("heat", {.boundary = kiln::Boundary::ghost})
                                      .bind({{"u", u}, {"next", v}, {"kappa", kappa}, {"dt", 0.2}});
  int steps = 0;
  double change = 1;
  for (; change > 2e-5 && steps < 100'000; steps += 200) {
    step.iterate(stream, 200, {{"u", "next"}});
    change = step.fetch(stream, "change");
  }

  write_picture("heat.png",
                kiln::Buffer{stream, memory.subspan(0, std::size_t{size} * size)}.to_vector(stream),
                size, size);
  fmt::print("After {} steps the largest change is {:.1e}. See heat.png.\n", steps, change);
  return change > 0 && change <= 2e-5;
}

}  // namespace

int main() { return run_example(heat); }
