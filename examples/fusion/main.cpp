// Kiln as the back end of a small array language.

#include <fmt/core.h>

#include <cmath>
#include <cstdio>
#include <random>

#include "fusion/back_end.hpp"

namespace {

using namespace fusion;

bool run() {
  std::mt19937 random{1};
  std::vector<float> host_x(1 << 20);
  std::vector<float> host_y(host_x.size());
  for (auto* const values : {&host_x, &host_y}) {
    std::ranges::generate(*values, [&] { return std::normal_distribution<float>{}(random); });
  }
  const kiln::Stream stream;
  const Array x{stream, host_x};
  const Array y{stream, host_y};

  const Expression distance = sqrt((x - y) * (x - y) + 1);
  const Expression weight = 1 / (1 + exp(-2 * max(x, y)));
  const Operator sum{"a + b", 0};
  const Operator norm{"hypotf(a, b)", 0};

  BackEnd back_end;
  back_end.warm_up({BackEnd::spell(distance), BackEnd::spell(weight)}, {sum, norm});
  const float total = back_end.reduce(stream, distance, sum);
  const float length = back_end.reduce(stream, weight, norm);

  double host_total = 0;
  double host_length = 0;
  for (std::size_t at = 0; at < host_x.size(); ++at) {
    host_total += std::hypot(host_x[at] - host_y[at], 1);
    host_length =
        std::hypot(host_length, 1 / (1 + std::exp(-2 * std::max(host_x[at], host_y[at]))));
  }
  fmt::print("sum of {}\n  = {}, and on the host {:.7g}\n", BackEnd::spell(distance), total,
             host_total);
  fmt::print("norm of {}\n  = {}, and on the host {:.7g}\n", BackEnd::spell(weight), length,
             host_length);
  return std::abs(total / host_total - 1) < 1e-5 && std::abs(length / host_length - 1) < 1e-5;
}

}  // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
