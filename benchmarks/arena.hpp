#pragma once

#include <kiln/kiln.hpp>
#include <random>

#include "contest.hpp"

namespace kiln::bench {

inline constexpr std::int64_t max_cells = std::int64_t{1} << 27;

/// Arrays of random values, and ways to time work on them.
template <class Real>
class Arena {
 public:
  explicit Arena(int count) {
    std::mt19937 random{std::random_device{}()};
    std::vector<Real> values(1 << 22);
    std::ranges::generate(values,
                          [&] { return std::uniform_real_distribution<Real>{0.5, 1}(random); });
    const Buffer<Real> seed{stream, values};
    while (std::ssize(arrays) < count) {
      const Buffer<Real>& array = arrays.emplace_back(stream, max_cells);
      for (std::size_t at = 0; at < array.size(); at += seed.size()) {
        copy(stream, seed, array.subspan(at, seed.size()));
      }
    }
  }

  /// Gives billions of `units` a second.
  Contender rate(const std::string& name, double units, const std::function<void()>& work) const {
    return {name, [this, units, work] {
              work();  // The device is busy with this while the rest are enqueued.
              const Event start{stream, {.timing = true}};
              for (int round = 0; round < 4; ++round) {
                work();
              }
              return 4 * units / (Event{stream, {.timing = true}} - start).count() / 1e6;
            }};
  }

  Contender copy_rate(std::size_t cells, double units_a_cell) const {
    return rate("device copy", static_cast<double>(cells) * units_a_cell, [this, cells] {
      copy(stream, arrays[0].subspan(0, cells), arrays[1].subspan(0, cells));
    });
  }

  Contender sweep_rate(const std::string& name, const BoundStencil& bound,
                       double units_a_cell = 1) const {
    double units = units_a_cell;
    for (std::size_t axis = 0; axis < bound.box().end.size(); ++axis) {
      units *= static_cast<double>(bound.box().end[axis] - bound.box().begin[axis]);
    }
    return rate(name, units, [this, bound] { bound.run(stream); });
  }

  Stream stream;
  std::vector<Buffer<Real>> arrays;
};

}  // namespace kiln::bench
