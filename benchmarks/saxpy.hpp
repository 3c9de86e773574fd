#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <array>
#include <kiln/kiln.hpp>
#include <random>

#include "benchmark_kernels.hpp"
#include "contest.hpp"

namespace kiln::bench {

template <class Function>
Function* from_driver(const char* name) {
  return reinterpret_cast<Function*>(::dlsym(::dlopen("libcuda.so.1", RTLD_LAZY), name));
}

/// One small kernel with its data, to be launched through Kiln or through the bare driver.
struct Saxpy {
  static constexpr int count = 32;

  static std::vector<float> random_values() {
    std::mt19937 random{std::random_device{}()};
    std::vector<float> values(count);
    std::ranges::generate(values, [&] { return static_cast<float>(random() % 1000); });
    return values;
  }

  void launch_checked() const { launch(stream, {.block = count}, kernel, 2.0F, x, y, count); }

  /// `driver` is `cuLaunchKernel`.
  void launch_bare(decltype(cuLaunchKernel)* driver, CUfunction function) const {
    float scale = 2;
    float* from = x.data();
    float* to = y.data();
    int size = count;
    std::array<void*, 4> arguments{&scale, static_cast<void*>(&from), static_cast<void*>(&to),
                                   &size};
    if (driver(function, 1, 1, 1, count, 1, 1, 0, stream.handle(), arguments.data(), nullptr) !=
        0) {
      throw std::runtime_error{"cuLaunchKernel failed"};
    }
  }

  /// Throws unless `work` runs the kernel `times` times.
  void check_result(int times, const std::function<void()>& work) const {
    std::vector<float> expected = random_values();
    copy(stream, expected, y);
    const std::vector<float> values = x.to_vector(stream);
    work();
    for (std::size_t at = 0; at < values.size(); ++at) {
      expected[at] += static_cast<float>(2 * times) * values[at];
    }
    if (y.to_vector(stream) != expected) {
      throw std::runtime_error{"saxpy gave a wrong result"};
    }
  }

  /// It makes the device current, as a bare launch needs.
  CUfunction function() const {
    stream.device().make_current();
    CUfunction loaded = nullptr;
    from_driver<decltype(cuKernelGetFunction)>("cuKernelGetFunction")(&loaded, kernel.handle());
    return loaded;
  }

  /// The host's nanoseconds for `once`, which enqueues on `stream`.
  Contender host_cost(const char* name, auto once) const {
    return {name, [this, once] {
              constexpr int batch = 200;  // Few enough that the driver's queue never fills.
              const double taken = time_in<std::nano>([&] {
                for (int round = 0; round < batch; ++round) {
                  once();
                }
              });
              stream.synchronize();
              return taken / batch;
            }};
  }

  ArgumentList argument_list() const { return ArgumentList{}.add(2.0F).add(x).add(y).add(count); }

  Stream stream;
  Kernel kernel = Program{benchmark_kernels().at("saxpy.cu")}.kernel("saxpy");
  Buffer<float> x{stream, random_values()};
  Buffer<float> y{stream, random_values()};
};

}  // namespace kiln::bench
