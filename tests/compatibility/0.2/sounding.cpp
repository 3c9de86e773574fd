// A shot in a damped medium, recorded until it has died down, and the gradient of that record.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <kiln/kiln.hpp>
#include <numeric>
#include <stdexcept>

using Values = std::vector<double>;
using View = kiln::ArrayView<double>;
const std::string equation = R"(lap(f) = f[-1,0] + f[1,0] + f[0,-1] + f[0,1] - 4*f
bend = lap(u)
next[0,0] = u + keep * (u - previous[0,0]) + m[0,0] * (bend - lap(bend) / 12)
next[sources] += wavelet[step()]
trace[step()] = next[receivers]
peak max= abs(next))";
constexpr int ny = 24, nx = 32, most_steps = 200, every = 10;
constexpr double quiet = 0.05;

void require(bool holds, const std::string& message) {
  if (!holds) {
    throw std::runtime_error{message};
  }
}

/// Beyond an edge lies the edge's own cell, times `sign`.
Values lap(const Values& f, double sign) {
  Values result(f.size());
  for (int i = 0; i < ny * nx; ++i) {
    const auto at = [&](bool inside, int offset) { return inside ? f[i + offset] : sign * f[i]; };
    result[i] = at(i >= nx, -nx) + at(i < (ny - 1) * nx, nx) + at(i % nx > 0, -1) +
                at(i % nx < nx - 1, 1) - 4 * f[i];
  }
  return result;
}

/// The trace, up to the first check at which the peak is below `bound`.
Values shoot(const Values& m, const Values& wavelet, double keep, int steps, double bound = 0) {
  Values u(ny * nx), previous(ny * nx), trace;
  for (int time = 0; time < steps; ++time) {
    const Values bend = lap(u, -1), twice = lap(bend, 1);
    for (int i = 0; i < ny * nx; ++i) {
      previous[i] = u[i] + keep * (u[i] - previous[i]) + m[i] * (bend[i] - twice[i] / 12);
    }
    std::swap(u, previous);
    u[3 * nx + 5] += wavelet[time];
    trace.push_back(0.75 * u[6 * nx + 8] + 0.25 * u[6 * nx + 9]);
    if ((time + 1) % every == 0 &&
        std::ranges::all_of(u, [&](double x) { return std::abs(x) < bound; })) {
      break;
    }
  }
  return trace;
}

int run() {
  using enum kiln::Boundary;
  kiln::set_default_cache(kiln::Cache::none());
  setenv("KILN_TUNING_DIR", "/dev/null/none", 1);
  const kiln::Stencil wave{
      equation,
      {.boundary = reflect, .boundaries = {{"u", {{odd}}}}, .arithmetic = kiln::type_of<double>()}};
  require(wave.points().size() == 2 && wave.series().size() == 2 &&
              wave.intermediates().at(0) == "bend",
          "the equation was misread");
  require(!wave.ir().empty() && !wave.schedule().empty(), "no description");
  Values m(ny * nx), wavelet(most_steps);
  std::ranges::generate(m, [i = 0]() mutable { return 0.2 + 0.01 * (i++ % 7); });
  std::ranges::generate(wavelet, [i = -5.0]() mutable { return ++i, std::exp(-i * i / 8); });
  double keep = 0.9;
  const Values expected = shoot(m, wavelet, keep, most_steps, quiet);
  const int steps = static_cast<int>(expected.size());
  require(steps > every && steps < most_steps, "the host's shot does not stop early");
  if (kiln::Device::count() == 0) {
    return 77;
  }

  const kiln::Stream stream;
  const kiln::Buffer levels{stream, Values(4 * ny * nx)}, d_m{stream, m},
      d_wavelet{stream, wavelet};
  const kiln::Buffer d_trace{stream, Values(most_steps)}, receiver{stream, Values{6, 8.25}};
  const kiln::Buffer source{stream, std::vector{3, 5}};
  const auto level = [&](int index) { return View{levels.data() + index * ny * nx, {ny, nx}}; };
  const std::vector<kiln::StencilArgument> model{{"m", View{d_m, {ny, nx}}},
                                                 {"keep", keep},
                                                 {"sources", kiln::ArrayView<int>{source, {1, 2}}},
                                                 {"receivers", View{receiver, {1, 2}}},
                                                 {"wavelet", View{d_wavelet, {most_steps}}}};
  auto all = model;
  all.insert(all.end(), {{"previous", level(0)},
                         {"u", level(1)},
                         {"next", level(2)},
                         {"trace", View{d_trace, {most_steps, 1}}}});
  const kiln::Feed feed{{"previous", "u"}, {"u", "next"}};
  const auto step = wave.bind(
      all,
      {.placements = {{"bend", kiln::Placement::stored}}, .spares = {level(3)}, .first_step = 0});
  require(step.plan().method == kiln::LoopMethod::sweeps && !step.schedule().empty(),
          "the placement was not taken");
  const auto taken =
      step.iterate_until(stream, most_steps, {.below = {{"peak", quiet}}, .every = every}, feed);
  const Values trace = d_trace.to_vector(stream);

  // The gradient of the sum of the trace, in as little memory as will do.
  kiln::GradientOptions options{
      .by = {"m", "keep", "wavelet"}, .of = {"trace"}, .steps = steps, .feed = feed};
  options.memory = kiln::Gradient{wave, model, options}.least_bytes();
  const kiln::Gradient gradient{wave, model, options};
  require(gradient.bytes() <= *options.memory && !gradient.adjoint().empty(), "over the budget");
  const kiln::Extents shape = gradient.results().at("trace").shape();
  const kiln::Buffer again{stream, Values(steps)}, ones{stream, Values(steps, 1)};
  const kiln::Buffer by_m{stream, m}, by_wavelet{stream, wavelet}, by_keep{stream, Values(1)};
  gradient.forward(stream, {{"trace", View{again, shape}}});
  gradient.backward(stream, {{"trace", View{ones, shape}}},
                    {{"m", View{by_m, {ny, nx}}},
                     {"wavelet", View{by_wavelet, {most_steps}}},
                     {"keep", View{by_keep, {}}}});

  const auto slope = [&](double& x) {
    const auto sum_at = [&](double value) {
      x = value;
      const Values moved = shoot(m, wavelet, keep, steps);
      return std::accumulate(moved.begin(), moved.end(), 0.0);
    };
    const double first = x, rise = sum_at(first + 1e-6) - sum_at(first - 1e-6);
    x = first;
    return rise / 2e-6;
  };
  const auto near = [](double a, double b) { return std::abs(a - b) < 1e-6; };
  require(taken == steps, "it stopped at another step than the host");
  require(std::equal(expected.begin(), expected.end(), trace.begin(), near), "the trace differs");
  require(std::ranges::equal(expected, again.to_vector(stream), near), "forward's trace differs");
  for (const int cell : {0, 4, 3 * nx + 5, 5 * nx + 7}) {
    require(near(by_m.to_vector(stream)[cell], slope(m[cell])), "the gradient by m differs");
  }
  require(near(by_wavelet.to_vector(stream)[2], slope(wavelet[2])), "that by the wavelet differs");
  require(near(by_keep.to_vector(stream)[0], slope(keep)), "that by keep differs");
  return 0;
}

int main() {
  try {
    return run();
  } catch (const std::exception& error) {
    std::cerr << "sounding: " << error.what() << '\n';
    return 1;
  }
}
