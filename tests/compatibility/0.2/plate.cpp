// A heated plate, rolled into a tube and cut among 1 to 4 ranks, which cools until it is calm.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <kiln/mpi.hpp>
#include <stdexcept>

using Values = std::vector<double>;
const std::string equation = R"(
next[0,0] = u + rate * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u)
next[heaters] += step() < 15 ? 1 : 0
reading[step()] = next[probes]
change max= abs(next - u))";
constexpr int ny = 50, nx = 64, most_steps = 300, every = 20;
constexpr double rate = 0.2, wall = 0.5, calm = 2e-3;

void require(bool holds, const std::string& message) {
  if (!holds) {
    throw std::runtime_error{message};
  }
}

/// Takes one step, and gives the greatest change.
double cool(Values& u, int time) {
  const Values old = u;
  double change = 0;
  for (int i = 0; i < ny * nx; ++i) {
    const double up = i >= nx ? old[i - nx] : wall, down = i < (ny - 1) * nx ? old[i + nx] : wall;
    const double left = old[i - i % nx + (i + nx - 1) % nx], right = old[i - i % nx + (i + 1) % nx];
    u[i] += rate * (up + down + left + right - 4 * old[i]) + (i == 24 * nx + 31 && time < 15);
    change = std::max(change, std::abs(u[i] - old[i]));
  }
  return change;
}

int run() {
  using enum kiln::Boundary;
  kiln::set_default_cache(kiln::Cache::none());
  setenv("KILN_TUNING_DIR", "/dev/null/none", 1);
  const kiln::Stencil heat{equation, {.axes = {{constant, constant, wall}, {wrap}}}};
  require(heat.output_series() == std::vector<std::string>{"reading"}, "the equation was misread");
  Values first(ny * nx), readings;
  std::ranges::generate(first, [i = 0]() mutable { return 0.1 * (i++ % 11); });
  Values expected = first;
  double change = 1;
  int steps = 0;
  while (steps % every != 0 || change >= calm) {
    change = cool(expected, steps++);
    readings.push_back(expected[26 * nx + 33]);
  }
  require(steps > every && steps < most_steps, "the host's plate does not stop early");
  if (kiln::Device::count() == 0) {
    return 77;
  }

  const kiln::mpi::Domain domain{
      MPI_COMM_WORLD, {ny, nx}, {.blocks = {0, 0}, .halo = {1, 2}, .sends_device_memory = false}};
  const int root = domain.ranks() - 1;
  require(domain.blocks()[0] * domain.blocks()[1] == domain.ranks(), "not one block a rank");
  const kiln::Stream stream;
  const auto u = domain.array<double>(stream), next = domain.array<double>(stream);
  domain.scatter(stream, domain.rank() == root ? first : Values{}, u, {.root = root});
  const kiln::Buffer heater{stream, std::vector{24, 31}}, probe{stream, std::vector{26, 33}};
  const kiln::Buffer reading{stream, Values(most_steps)};
  const auto step =
      domain.bind(heat, {{"u", u},
                         {"next", next},
                         {"rate", 0},
                         {"heaters", kiln::ArrayView<int>{heater, {1, 2}}},
                         {"probes", kiln::ArrayView<int>{probe, {1, 2}}},
                         {"reading", kiln::ArrayView<double>{reading, {most_steps, 1}}}});
  step.set("rate", rate);
  const kiln::Feed feed{{"u", "next"}};
  const kiln::mpi::Traffic traffic = step.traffic(feed);
  const bool has_schedule = !step.schedule(feed).empty();
  const auto taken =
      step.iterate_until(stream, most_steps, {.below = {{"change", calm}}, .every = every}, feed);
  const Values whole = domain.gather(stream, u, {.root = root});
  domain.exchange(stream, u, {.wrap = {1}});

  domain.together([&] {
    const auto near = [](double a, double b) { return std::abs(a - b) < 1e-9; };
    require(has_schedule && (traffic.messages > 0) == (domain.ranks() > 1), "the wrong traffic");
    require(taken == steps, "it stopped at another step than the host");
    require(near(step.fetch("change"), change), "the change differs from the host's");
    const Values read = reading.to_vector(stream), local = u.buffer().to_vector(stream);
    require(std::equal(readings.begin(), readings.end(), read.begin(), near), "a reading differs");
    require(domain.rank() == root ? std::ranges::equal(whole, expected, near) : whole.empty(),
            "the plate differs from the host's");
    const std::int64_t width = domain.local_shape()[1];
    for (std::int64_t i = 0; i < std::ssize(local); ++i) {
      const std::int64_t y = domain.block().begin[0] - domain.halo()[0] + i / width;
      const std::int64_t x = domain.block().begin[1] - domain.halo()[1] + i % width;
      require(y < 0 || y >= ny || near(local[i], expected[y * nx + (x + nx) % nx]),
              "a block or its halo differs from the host's");
    }
  });
  return 0;
}

int main(int argc, char** argv) {
  int threads = 0, status = 1;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threads);
  try {
    status = run();
  } catch (const std::exception& error) {
    std::cerr << "plate: " << error.what() << '\n';
  }
  MPI_Finalize();
  return status;
}
