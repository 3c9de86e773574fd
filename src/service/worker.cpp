#include "service/worker.hpp"

#include "service/messages.hpp"
#include "service/resources.hpp"
#include "support/thread.hpp"

namespace kiln::detail {
namespace {

// NVRTC keeps a little from each compile, and gives back nothing of a large one.
constexpr int max_jobs = 200;
constexpr std::uint64_t max_idle_memory = std::uint64_t{1} << 30;

std::string answer(std::string_view message) {
  try {
    const WorkerRequest request = WorkerRequest::decode(message);
    set_log_level(request.log_level);
    if (!request.folder.empty()) {
      std::error_code error;
      fs::current_path(request.folder, error);
      if (error) {
        fail<FileError>("cannot enter {}: {}", request.folder.native(), error.message());
      }
    }
    const std::shared_ptr<Task> task = make_task(request.job, request.debug_paths);
    return task->key() == request.key ? encode_report(task->run())
                                      : encode_report(ToolkitMismatch{});
  } catch (const std::bad_alloc&) {
    return encode_report(std::make_exception_ptr(WorkerError{"the worker ran out of memory"}));
  } catch (const std::exception&) {
    return encode_report(std::current_exception());
  }
}

}  // namespace

void serve_jobs(const Channel& host) noexcept {
  try {
    set_log_handler([&](LogLevel level, std::string_view message) {
      host.send(encode_report(LogLine{level, std::string{message}}));
    });
    for (int jobs = 0; jobs < max_jobs && private_memory(process_id()) < max_idle_memory; ++jobs) {
      const auto message = host.receive();
      if (!message || !host.send(encode_report(Started{})) || !host.send(answer(*message))) {
        return;
      }
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the host sees the process end.
  }
}

}  // namespace kiln::detail
