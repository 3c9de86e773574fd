// A shot is fired above three layers of rock, and a line of receivers listens. The picture is their
// record: each column is a receiver, and time runs down.

#include <algorithm>
#include <cmath>

#include "example.hpp"

namespace {

constexpr int depth = 300;
constexpr int width = 700;
constexpr int steps = 1200;
constexpr int receiver_count = 400;
constexpr float surface = 44.5;

/// The step at which a receiver hears the most.
int loudest_step(const std::vector<float>& traces, std::size_t receiver) {
  std::size_t loudest = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    const auto heard = [&](std::size_t at) { return traces[(at * receiver_count) + receiver]; };
    loudest = heard(step) > heard(loudest) ? step : loudest;
  }
  return static_cast<int>(loudest);
}

bool seismic() {
  constexpr std::size_t cells = std::size_t{depth} * width;
  const kiln::Stream stream;
  const kiln::Buffer<float> memory{stream, 5 * cells};
  kiln::fill(stream, memory.subspan(0), 0.0F);
  const auto field = [&](std::size_t index) {
    return kiln::ArrayView{memory.subspan(index * cells, cells), {depth, width}};
  };

  kiln::Stencil{R"(
    y = index(0); x = index(1)
    below(top) = 0.5 + 0.5 * tanh(index(0) - top)
    speed = 0.3 + 0.1 * below(130 + 0.06 * (x - 350)) +
            0.1 * below(225 - 45 * exp(-((x - 400) / 70)**2))
    m[0,0] = speed**2
    inside = min(y, x, extent(0) - 1 - y, extent(1) - 1 - x)
    damp[0,0] = 0.08 * max(1 - inside / 40, 0)**2)"}
      .bind({{"m", field(3)}, {"damp", field(4)}})
      .run(stream);

  // Points are in cells, and need not lie on one.
  std::vector<float> line;
  for (int receiver = 0; receiver < receiver_count; ++receiver) {
    line.insert(line.end(), {surface, 50 + (1.5F * static_cast<float>(receiver))});
  }
  const kiln::Buffer receivers{stream, line};
  const kiln::Buffer sources{stream, std::vector<float>{surface, 350}};
  const kiln::Buffer<float> traces{stream, std::size_t{steps} * receiver_count};
  const kiln::ArrayView record{traces, {steps, receiver_count}};

  load_stencil("seismic", {})
      .bind({{"previous", field(0)},
             {"u", field(1)},
             {"next", field(2)},
             {"m", field(3)},
             {"damp", field(4)},
             {"sources", kiln::ArrayView{sources, {1, 2}}},
             {"receivers", kiln::ArrayView{receivers, {receiver_count, 2}}},
             {"traces", record}})
      .iterate(stream, steps, {{"previous", "u"}, {"u", "next"}});

  // The direct wave takes 300 steps for the 90 cells between these two.
  const std::vector<float> heard = traces.to_vector(stream);
  const int delay = loudest_step(heard, 290) - loudest_step(heard, 230);

  // Late echoes are faint, so they are amplified. The picture takes every third step.
  const kiln::ArrayView rows{traces.data(), {steps / 3, receiver_count}, {3 * receiver_count, 1}};
  const kiln::Buffer<float> shade{stream, rows.size()};
  kiln::Stencil{"shade[0,0] = clamp(rows[0,0] * index(0), -2, 2)"}
      .bind({{"rows", rows}, {"shade", kiln::ArrayView{shade, rows.shape()}}})
      .run(stream);
  write_picture("seismic.png", shade.to_vector(stream), receiver_count, steps / 3);
  fmt::print("The direct wave took {} steps for 90 cells, at 0.3 cells a step. See seismic.png.\n",
             delay);
  return std::abs(delay - 300) <= 3;
}

}  // namespace

int main() { return run_example(seismic); }
