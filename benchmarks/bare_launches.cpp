// The driver's own cost, for python_launch.py.

#include <array>

using LaunchKernel = int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                         unsigned, void*, void**, void**);

extern "C" void launch_saxpy(LaunchKernel* launch, void* function, void* stream, void* x, void* y,
                             unsigned count, int times) {
  float scale = 2;
  std::array<void*, 4> arguments{&scale, static_cast<void*>(&x), static_cast<void*>(&y), &count};
  for (int round = 0; round < times; ++round) {
    launch(function, 1, 1, 1, count, 1, 1, 0, stream, arguments.data(), nullptr);
  }
}
