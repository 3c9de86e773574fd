#pragma once

#include <mutex>
#include <optional>

#include "kiln/kernel.hpp"
#include "kiln/stream.hpp"
#include "stencil/plan.hpp"

namespace kiln::detail {

struct StencilKernels {
  struct Reducing {
    Kernel finish;
    Stream home;  ///< For each `Workspace`.
  };

  Kernel sweep;
  std::optional<Reducing> reducing{};
};

struct StencilState {
  StencilState(std::string_view text, StencilOptions given);

  /// Compiles on first request.
  StencilKernels kernels(const Plan& plan, Device device);

  StencilOptions options;
  Analysis analysis;
  std::vector<AxisBoundary> boundaries;

 private:
  struct Compiled {
    Plan plan;
    Device device;
    StencilKernels kernels;
  };

  std::mutex mutex_;
  std::vector<Compiled> compiled_;
};

BoundStencil make_bound(const std::shared_ptr<StencilState>& stencil, const Binding& binding,
                        const Plan& plan);

}  // namespace kiln::detail
