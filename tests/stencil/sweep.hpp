#pragma once

#include <cmath>
#include <random>

#include "helpers/gpu_test.hpp"

namespace kiln::test {

bool is_emulated();

/// Runs what `work` launches: on the GPU in one test program, and in an emulation of it in the
/// other. `loop` is the source of a time loop's kernels.
void run_kernels(const BoundStencil& bound, const std::string& loop,
                 const std::function<void()>& work);

/// The same for any kernels of a stencil and its adjoints. In the emulation each is built apart.
void run_kernels(const Stencil& stencil, const std::function<void()>& work);

inline void run_sweep(const BoundStencil& bound, StreamRef stream) {
  run_kernels(bound, {}, [&] { bound.run(stream); });
}

/// Calls `visit` with each index of a box, in C order.
template <class Visit>
void for_each_cell(const Box& box, Visit visit) {
  std::int64_t count = 1;
  for (std::size_t axis = 0; axis < box.end.size(); ++axis) {
    count *= std::max<std::int64_t>(box.end[axis] - box.begin[axis], 0);
  }
  for (std::int64_t flat = 0; flat < count; ++flat) {
    Extents cell = box.begin;
    std::int64_t rest = flat;
    for (std::size_t axis = cell.size(); axis-- > 0; rest /= box.end[axis] - box.begin[axis]) {
      cell[axis] += rest % (box.end[axis] - box.begin[axis]);
    }
    visit(cell);
  }
}

/// How an array lies in its memory.
struct Arrangement {
  std::vector<std::size_t> fastest_first{};  ///< By default C order.
  std::int64_t step = 1;
  std::int64_t padding = 0;  ///< After each run of the fastest axis.
  std::int64_t offset = 0;
  unsigned reversed = 0;  ///< A bit for each axis.
};

/// An array on the host and on the device, in no more memory than it needs, all of it poisoned.
template <class T>
struct TestArray {
  static constexpr T poison = static_cast<T>(77);

  TestArray(const Extents& extents, const Arrangement& arrangement)
      : shape{extents}, strides{extents}, origin{arrangement.offset} {
    std::int64_t size = arrangement.step;
    for (std::size_t place = 0; place < shape.size(); ++place) {
      const std::size_t axis = arrangement.fastest_first.empty() ? shape.size() - 1 - place
                                                                 : arrangement.fastest_first[place];
      const bool is_reversed = ((arrangement.reversed >> axis) & 1) != 0;
      strides[axis] = is_reversed ? -size : size;
      origin += is_reversed ? size * std::max<std::int64_t>(shape[axis] - 1, 0) : 0;
      size = (size * shape[axis]) + (place == 0 ? arrangement.padding : 0);
    }
    host.assign(static_cast<std::size_t>(size + arrangement.offset), poison);
  }

  T& operator[](const Extents& cell) {
    std::int64_t at = origin;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      at += cell[axis] * strides[axis];
    }
    return host.at(static_cast<std::size_t>(at));
  }

  void generate(auto next) {
    for_each_cell({std::vector<std::int64_t>(shape.size()), shape},
                  [&](const Extents& cell) { (*this)[cell] = static_cast<T>(next()); });
  }

  ArrayView<T> upload(StreamRef stream) {
    device = {stream, host};
    return {device.empty() ? nullptr : device.data() + origin, shape, strides};
  }

  Extents shape;
  Extents strides;
  std::int64_t origin;
  std::vector<T> host;
  Buffer<T> device;
};

}  // namespace kiln::test
