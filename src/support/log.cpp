#include "support/log.hpp"

#include <atomic>
#include <cstdio>
#include <memory>
#include <optional>

#include "support/environment.hpp"
#include "support/immortal.hpp"
#include "support/signals.hpp"

namespace kiln {
namespace {

thread_local const LogHandler* diversion = nullptr;

void print_line(const std::string& text) {
  const detail::QuietWrites quiet;
  std::fprintf(stderr, "kiln: %s\n", text.c_str());
}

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
    print_line(fmt::format("KILN_LOG is \"{}\", not debug, info, warning or off", value));
  }
  return LogLevel::warning;
}

std::atomic<std::optional<LogLevel>> chosen_level;  ///< Nothing until it is set or first needed.

struct Log {
  detail::Mutex mutex;
  std::shared_ptr<const LogHandler> handler;
};

}  // namespace

void set_log_level(LogLevel level) noexcept { chosen_level = level; }

void set_log_handler(LogHandler handler) {
  auto shared = handler ? std::make_shared<const LogHandler>(std::move(handler)) : nullptr;
  Log& log = detail::immortal<Log>();
  const std::scoped_lock lock{log.mutex};
  log.handler.swap(shared);
}

void detail::divert_log(const LogHandler* handler) noexcept { diversion = handler; }

LogLevel detail::log_level() noexcept {
  if (const std::optional<LogLevel> level = chosen_level) {
    return *level;
  }
  const LogLevel level = level_from_environment();
  chosen_level = level;
  return level;
}

bool detail::log_enabled(LogLevel level) noexcept { return level >= log_level(); }

void detail::write_log(LogLevel level, fmt::string_view format,
                       fmt::format_args arguments) noexcept {
  try {
    Log& log = immortal<Log>();
    std::unique_lock lock{log.mutex};
    const auto handler = log.handler;
    lock.unlock();

    const std::string message = fmt::vformat(format, arguments);
    if (diversion != nullptr) {
      (*diversion)(level, message);
    } else if (handler) {
      (*handler)(level, message);
    } else {
      print_line((level == LogLevel::warning ? "warning: " : "") + message);
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): destructors log, and there is no one to tell.
  }
}

}  // namespace kiln
