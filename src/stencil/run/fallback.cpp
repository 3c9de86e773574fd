#include "stencil/run/fallback.hpp"

#include "support/log.hpp"
#include "toolkit/driver.hpp"

namespace kiln::detail {
namespace {

bool is_fault_of_plan(const Error& error) {
  if (const auto* const refusal = dynamic_cast<const DriverError*>(&error)) {
    const int code = refusal->code();
    return code == CUDA_ERROR_INVALID_VALUE || code == CUDA_ERROR_OUT_OF_MEMORY ||
           code == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES || code == CUDA_ERROR_NOT_SUPPORTED;
  }
  // A launch beyond the device's limits is an `ArgumentError`.
  return dynamic_cast<const BuildError*>(&error) != nullptr ||
         dynamic_cast<const WorkerError*>(&error) != nullptr ||
         dynamic_cast<const ArgumentError*>(&error) != nullptr;
}

}  // namespace

std::optional<std::string> try_plan(bool is_another, const std::function<void()>& work) {
  try {
    work();
    return std::nullopt;
  } catch (const Error& error) {
    if (!is_another || !is_fault_of_plan(error)) {
      throw;
    }
    return error.what();
  }
}

void warn_of_fallback(const std::string& stencil, const LoopPlan& plan,
                      const std::string& failure) {
  log(LogLevel::warning, "{}: the plan \"{}\" failed, so a slower one is used: {}", stencil,
      to_string(plan), failure);
}

}  // namespace kiln::detail
