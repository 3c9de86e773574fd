#pragma once

#include <map>
#include <optional>

#include "kiln/kernel.hpp"
#include "kiln/program.hpp"
#include "stencil/plan.hpp"
#include "support/fork.hpp"

namespace kiln::detail {

struct StencilKernels {
  Kernel sweep;
  std::optional<Kernel> finish{};  ///< If there are reductions.
};

/// What all the uses of one stencil share. Any thread may call it.
struct StencilState {
  StencilState(std::string_view given_text, StencilOptions given);

  /// It remembers the tilings that it has chosen.
  Plan plan(const Binding& binding, const std::optional<Tiling>& tiling);

  Program program(std::string source, Device device) const;
  /// Both compile on first request.
  StencilKernels kernels(const Plan& plan, Device device);
  Kernel kernel(const std::string& source, const char* name, Device device);

  std::string text;
  StencilOptions options;
  Analysis analysis;
  std::vector<AxisBoundary> boundaries;

 private:
  struct Compiled {
    Plan plan;
    Device device;
    StencilKernels kernels;
  };

  struct Chosen {
    Plan untiled;
    Plan plan;
  };

  Mutex chosen_mutex_;  // The other is held during a compile.
  std::vector<Chosen> chosen_;
  LongMutex mutex_;
  std::vector<Compiled> compiled_;
  std::map<std::pair<std::string, int>, Kernel> by_source_;
};

}  // namespace kiln::detail
