#include "service/work.hpp"

#include <algorithm>

#include "support/log.hpp"

namespace kiln::detail {

using namespace std::chrono_literals;

Work::Work(const Job& job) : request_{with_target(job), {}, working_folder(), {}, log_level()} {
  request_.debug_paths = keep_for_debuggers(request_.job, *cache_);
  task_ = make_task(request_.job, request_.debug_paths);
  request_.key = task_->key();
}

Digest Work::identity() const {
  return hash(request_.encode() + fmt::format("{}", static_cast<const void*>(cache_.get())));
}

Query Work::query(std::function<std::optional<std::string>()> make) {
  // Relative paths lead to other headers from another folder, so there nothing can be checked.
  const auto examine = [this](std::string_view variant) {
    if (request_.folder != working_folder()) {
      return VariantCheck{"the working folder has changed since it was submitted"};
    }
    variant_ = variant;
    return task_->examine(variant, code_);
  };
  return {request_.key, name(), examine, std::move(make)};
}

std::optional<ObjectCode> Work::find_local() {
  const auto origin = cache_->find_local(query({}));
  if (!origin) {
    return std::nullopt;
  }
  return conclude(request_.job, *task_, std::move(code_), *origin);
}

std::optional<ObjectCode> Work::try_obtain(
    const std::function<TaskResult(const WorkerRequest&, const Task&)>& run) {
  const auto make = [&] {
    TaskResult result = run(request_, *task_);
    code_ = std::move(result.code);
    return variant_ = std::move(result.variant);
  };
  first_try_ = first_try_.value_or(std::chrono::steady_clock::now());
  const auto origin = cache_->try_obtain(query(make), waited());
  if (!origin) {
    return std::nullopt;
  }
  first_try_.reset();
  return conclude(request_.job, *task_, std::move(code_), *origin);
}

std::chrono::milliseconds Work::waited() const {
  const auto now = std::chrono::steady_clock::now();
  return std::chrono::duration_cast<std::chrono::milliseconds>(now - first_try_.value_or(now));
}

std::chrono::milliseconds Work::pause() const {
  return std::clamp<std::chrono::milliseconds>(waited() / 4, 10ms, 500ms);
}

bool Work::is_current() const {
  CodeData unused;
  return variant_ && request_.folder == working_folder() &&
         task_->examine(*variant_, unused).why_not.empty();
}

}  // namespace kiln::detail
