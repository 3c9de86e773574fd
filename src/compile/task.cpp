#include "compile/task.hpp"

namespace kiln::detail {

ObjectCode obtain(const Task& task, Tiers& cache) {
  CodeData code;
  const auto examine = [&](std::string_view variant) { return task.examine(variant, code); };
  const auto make = [&] {
    Product product = task.run();
    code = std::move(product.code);
    return std::move(product.variant);
  };
  const CacheOrigin origin = cache.obtain({task.key(), task.name(), examine, make});
  task.finish(code);
  return make_object_code(std::move(code), origin);
}

}  // namespace kiln::detail
