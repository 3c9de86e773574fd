// What emulator.cpp is for the other test programs.

#include "stencil/sweep.hpp"

namespace kiln::test {

bool is_emulated() { return false; }

void run_kernels(const BoundStencil& /*bound*/, const std::string& /*pass*/,
                 const std::function<void()>& work) {
  work();
}

void run_kernels(const Stencil& /*stencil*/, const std::function<void()>& work) { work(); }

}  // namespace kiln::test
