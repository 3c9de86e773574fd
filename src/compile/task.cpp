#include "compile/task.hpp"

#include "compile/compiler_use.hpp"
#include "support/large_stack.hpp"
#include "support/limits.hpp"
#include "support/log.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {
namespace {

struct UnsafeHere : std::exception {};

// NVRTC and nvJitLink abort or crash when an allocation fails.
bool lacks_address_space() {
  const std::uint64_t left = address_space_left();
  const bool lacks = left < std::uint64_t{512} << 20;
  if (static std::atomic_flag has_warned; lacks && !has_warned.test_and_set()) {
    log(LogLevel::warning,
        "with {} MiB of address space left, each compile starts a process of its own, which costs "
        "time",
        left >> 20);
  }
  return lacks;
}

}  // namespace

// The caller's context decides the default target, and is where the driver links.
TaskResult Task::run() const {
  const auto result = std::make_shared<TaskResult>();
  run_on_large_stack([result, task = shared_from_this(), context = context_if_any()] {
    const CompilerUse use;
    std::optional<ContextScope> scope;
    if (context != nullptr) {
      scope.emplace(context);
    }
    *result = task->produce();
  });
  return std::move(*result);
}

std::optional<ObjectCode> obtain(const Task& task, Tiers& cache) try {
  CodeData code;
  const auto examine = [&](std::string_view variant) { return task.examine(variant, code); };
  const auto make = [&] {
    if (has_lost_compilers() || lacks_address_space()) {
      throw UnsafeHere{};
    }
    TaskResult result = task.run();
    code = std::move(result.code);
    return std::move(result.variant);
  };
  const CacheOrigin origin = cache.obtain({task.key(), task.name(), examine, make});
  task.finish(code);
  return make_object_code(std::move(code), origin);
} catch (const UnsafeHere&) {
  return std::nullopt;
}

}  // namespace kiln::detail
