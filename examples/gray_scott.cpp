// Two chemicals react and diffuse on a torus, and grow a coral pattern.

#include "example.hpp"

namespace {

bool gray_scott() {
  constexpr int size = 384;
  const kiln::Stream stream;
  const kiln::Buffer<float> memory{stream, 2 * size * size};
  const auto field = [&](std::size_t index) {
    return kiln::ArrayView{memory.subspan(index * size * size), {size, size}};
  };

  kiln::Stencil{R"(
    seed = sin(index(0) / 17 + cos(index(1) / 41)) * sin(index(1) / 23) > 0.93
    v[0,0] = 0.25 * seed; u[0,0] = 1 - 0.5 * seed)"}
      .bind({{"v", field(0)}, {"u", field(1)}})
      .run(stream);

  load_stencil("gray_scott", {.boundary = kiln::Boundary::wrap})
      .bind({{"v", field(0)},
             {"u", field(1)},
             {"du", 0.16},
             {"dv", 0.08},
             {"supply", 0.055},
             {"decay", 0.062}})
      .iterate(stream, 10'000);

  const auto cover =
      kiln::Stencil{"share += (v[0,0] > 0.2) / (extent(0) * extent(1))"}.bind({{"v", field(0)}});
  cover.run(stream);
  const double share = cover.fetch(stream, "share");
  write_picture("gray_scott.png",
                kiln::Buffer{stream, memory.subspan(0, std::size_t{size} * size)}.to_vector(stream),
                size, size);
  fmt::print("The pattern covers {:.0f}% of the torus. See gray_scott.png.\n", 100 * share);
  return share > 0.1 && share < 0.9;
}

}  // namespace

int main() { return run_example(gray_scott); }
