// Solves Poisson's equation for two charged rings in an earthed box, by conjugate gradients. Each
// stencil leaves its dot product on the device, where the next takes it as a scalar, so the host
// only launches, and never waits before the end. The picture shows the potential.

#include <cmath>

#include "example.hpp"

namespace {

bool conjugate_gradients() {
  constexpr int height = 256;
  constexpr int width = 384;
  constexpr std::size_t cells = std::size_t{height} * width;
  constexpr int iterations = 1000;
  const kiln::Stream stream;
  const kiln::Buffer<double> memory{stream, (5 * cells) + 3};
  kiln::fill(stream, memory.subspan(0), 0.0);
  const auto field = [&](std::size_t index) {
    return kiln::ArrayView{memory.subspan(index * cells, cells), {height, width}};
  };
  const auto number = [&](std::size_t index) {
    return kiln::ArrayView{memory.subspan((5 * cells) + index, 1), 1};
  };
  const auto [charge, x, r, p, q] = std::array{field(0), field(1), field(2), field(3), field(4)};
  const kiln::StencilOptions earthed{.boundary = kiln::Boundary::constant};
  const std::string laplacian = "A(f) = 4*f - f[-1,0] - f[1,0] - f[0,-1] - f[0,1]\n";

  kiln::Stencil{R"(
    ring(x, y, radius) = exp(-(hypot(index(1) - x, index(0) - y) - radius)**2 / 8)
    charge[0,0] = ring(130, 140, 50) - 1.5 * ring(270, 110, 30)
    r[0,0] = charge
    p[0,0] = charge
    rr += r**2)"}
      .bind({{"charge", charge}, {"r", r}, {"p", p}, {"rr", number(0)}})
      .run(stream);

  // The square of the residual takes turns between two places, as each step needs the last two.
  const kiln::Stencil apply{laplacian + "q[0,0] = A(p); pq += p * q", earthed};
  const kiln::Stencil descend{
      "x[0,0] += rr / pq * p[0,0]; r[0,0] -= rr / pq * q[0,0]; next_rr += r**2"};
  const kiln::Stencil turn{"p[0,0] = r[0,0] + next_rr / rr * p"};
  const auto pq = number(2);
  std::vector<kiln::BoundStencil> two_iterations;
  for (const auto& [rr, next_rr] : {std::pair{number(0), number(1)}, {number(1), number(0)}}) {
    two_iterations.insert(two_iterations.end(),
                          {apply.bind({{"p", p}, {"q", q}, {"pq", pq}}),
                           descend.bind({{"x", x},
                                         {"r", r},
                                         {"p", p},
                                         {"q", q},
                                         {"rr", rr},
                                         {"pq", pq},
                                         {"next_rr", next_rr}}),
                           turn.bind({{"p", p}, {"r", r}, {"rr", rr}, {"next_rr", next_rr}})});
  }
  for (int iteration = 0; iteration < iterations; iteration += 2) {
    for (const kiln::BoundStencil& stencil : two_iterations) {
      stencil.run(stream);
    }
  }

  const kiln::Buffer<float> shade{stream, cells};
  const kiln::BoundStencil check =
      kiln::Stencil{
          laplacian + "error max= abs(A(x) - charge[0,0]); shade[0,0] = x + 12 * sin(x / 3)",
          {.boundary = earthed.boundary, .arithmetic = kiln::type_of<double>()}}
          .bind({{"x", x}, {"charge", charge}, {"shade", kiln::ArrayView{shade, {height, width}}}});
  check.run(stream);
  const double error = check.fetch(stream, "error");
  write_picture("conjugate_gradients.png", shade.to_vector(stream), width, height);
  fmt::print(
      "After {} iterations no cell's residual is above {:.0e}. See conjugate_gradients.png.\n",
      iterations, error);
  return error < 1e-5;
}

}  // namespace

int main() { return run_example(conjugate_gradients); }
