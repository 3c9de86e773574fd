#include "service/work.hpp"

#include <algorithm>

#include "support/log.hpp"

namespace kiln::detail {

using namespace std::chrono_literals;

Work::Work(const Job& job) : order_{with_target(job), {}, working_folder(), {}, log_level()} {
  order_.debug_paths = keep_for_debuggers(order_.job, *cache_);
  task_ = make_task(order_.job, order_.debug_paths);
  order_.key = task_->key();
}

Digest Work::identity() const {
  return hash(order_.encode() + fmt::format("{}", static_cast<const void*>(cache_.get())));
}

Query Work::query(std::function<std::optional<std::string>()> make) {
  // Relative paths lead to other headers from another folder, so there nothing can be checked.
  const auto examine = [this](std::string_view variant) {
    if (order_.folder != working_folder()) {
      return Verdict{"the working folder has changed since it was submitted"};
    }
    variant_ = variant;
    return task_->examine(variant, code_);
  };
  return {order_.key, name(), examine, std::move(make)};
}

std::optional<ObjectCode> Work::find_nearby() {
  const auto origin = cache_->find_nearby(query({}));
  if (!origin) {
    return std::nullopt;
  }
  return conclude(order_.job, *task_, std::move(code_), *origin);
}

std::optional<ObjectCode> Work::try_obtain(
    const std::function<Product(const Order&, const Task&)>& run) {
  const auto make = [&] {
    Product product = run(order_, *task_);
    code_ = std::move(product.code);
    return variant_ = std::move(product.variant);
  };
  first_try_ = first_try_.value_or(std::chrono::steady_clock::now());
  const auto origin = cache_->try_obtain(query(make), waited());
  if (!origin) {
    return std::nullopt;
  }
  first_try_.reset();
  return conclude(order_.job, *task_, std::move(code_), *origin);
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
  return variant_ && order_.folder == working_folder() &&
         task_->examine(*variant_, unused).objection.empty();
}

}  // namespace kiln::detail
