// Where a compiler cannot safely run in this process, each job gets a worker of its own.

#include "compile/task.hpp"
#include "kiln/compile_service.hpp"

namespace kiln::detail {
namespace {

ObjectCode run_in_new_worker(const Job& job) {
  return CompileService{{.max_workers = 1, .time_limit = std::chrono::milliseconds::max()}}
      .submit({job})
      .front()
      .get();
}

}  // namespace

ObjectCode compile_in_worker(const Program& program, CodeType type,
                             const std::vector<std::string>& name_expressions) {
  return run_in_new_worker({program, type, name_expressions});
}

ObjectCode link_in_worker(const Linker& linker, CodeType type) {
  return run_in_new_worker({linker, type});
}

}  // namespace kiln::detail
