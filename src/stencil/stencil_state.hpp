#pragma once

#include <mutex>
#include <optional>

#include "kiln/kernel.hpp"
#include "stencil/plan.hpp"

namespace kiln::detail {

struct StencilKernels {
  Kernel sweep;
  std::optional<Kernel> finish;
};

struct StencilState {
  StencilState(std::string_view text, StencilOptions given);

  /// Compiles on first request.
  StencilKernels kernels(const Plan& plan, const std::string& arch);

  StencilOptions options;
  Analysis analysis;
  std::vector<AxisBoundary> boundaries;

 private:
  struct Compiled {
    Plan plan;
    std::string arch;
    StencilKernels kernels;
  };

  std::mutex mutex_;
  std::vector<Compiled> compiled_;
};

BoundStencil make_bound(const std::shared_ptr<StencilState>& stencil, const Binding& binding,
                        const Plan& plan);

}  // namespace kiln::detail
