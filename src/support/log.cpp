#include "support/log.hpp"

#include <atomic>
#include <cstdio>
#include <memory>
#include <mutex>

#include "support/environment.hpp"
#include "support/immortal.hpp"

namespace kiln {
namespace {

LogLevel level_from_environment() {
  const std::string value = detail::environment("KILN_LOG").value_or("warning");
  if (value == "debug") {
    return LogLevel::debug;
  }
  if (value == "info" || value == "1" || value == "on") {
    return LogLevel::info;
  }
  if (value == "off" || value == "0") {
    return LogLevel::off;
  }
  if (value != "warning") {
    fmt::print(stderr, "kiln: KILN_LOG is \"{}\", not debug, info, warning or off\n", value);
  }
  return LogLevel::warning;
}

struct Log {
  std::atomic<LogLevel> level{level_from_environment()};
  std::mutex mutex;
  std::shared_ptr<const LogHandler> handler;
};

}  // namespace

void set_log_level(LogLevel level) noexcept { detail::immortal<Log>().level = level; }

void set_log_handler(LogHandler handler) {
  auto shared = handler ? std::make_shared<const LogHandler>(std::move(handler)) : nullptr;
  Log& log = detail::immortal<Log>();
  const std::scoped_lock lock{log.mutex};
  log.handler.swap(shared);
}

LogLevel detail::log_level() noexcept { return immortal<Log>().level; }

bool detail::log_enabled(LogLevel level) noexcept {
  return level >= immortal<Log>().level.load(std::memory_order_relaxed);
}

void detail::write_log(LogLevel level, fmt::string_view format,
                       fmt::format_args arguments) noexcept {
  try {
    Log& log = immortal<Log>();
    std::unique_lock lock{log.mutex};
    const auto handler = log.handler;
    lock.unlock();

    const std::string message = fmt::vformat(format, arguments);
    if (handler) {
      (*handler)(level, message);
    } else {
      fmt::print(stderr, "kiln: {}{}\n", level == LogLevel::warning ? "warning: " : "", message);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): destructors log, and there is no one to tell.
  }
}

}  // namespace kiln
