// A pulse of sound meets a faster layer, in three dimensions. The picture is the middle plane.

#include "example.hpp"

namespace {

bool acoustic() {
  constexpr int size = 256;
  constexpr std::size_t plane = std::size_t{size} * size;
  const kiln::Stream stream;
  const kiln::Buffer<float> memory{stream, 4 * size * plane};
  const auto field = [&](std::size_t index) {
    return kiln::ArrayView{memory.subspan(index * size * plane), {size, size, size}};
  };

  kiln::Stencil{R"(
    u[0,0,0] = exp(-((index(0) - 128)**2 + (index(1) - 100)**2 + (index(2) - 128)**2) / 16)
    previous[0,0,0] = u
    speed[0,0,0] = index(1) > 140 ? 2400 : 1500)"}
      .bind({{"previous", field(0)}, {"u", field(1)}, {"speed", field(3)}})
      .run(stream);

  load_stencil("acoustic", {.boundary = kiln::Boundary::reflect})
      .bind({{"previous", field(0)},
             {"u", field(1)},
             {"next", field(2)},
             {"speed", field(3)},
             {"dt", 1e-3},
             {"h", 6}})
      .iterate(stream, 360, {{"previous", "u"}, {"u", "next"}});

  const std::vector<float> middle =
      kiln::Buffer{stream, memory.subspan((size + (size / 2)) * plane, plane)}.to_vector(stream);
  const float peak = std::ranges::max(middle);
  write_picture("acoustic.png", middle, size, size);
  fmt::print("The pulse has faded from 1 to {:.3f}. See acoustic.png.\n", peak);
  return peak > 0.001 && peak < 0.1;
}

}  // namespace

int main() { return run_example(acoustic); }
