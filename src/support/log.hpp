#pragma once

#include <fmt/core.h>

#include <exception>
#include <utility>

#include "kiln/log.hpp"

namespace kiln::detail {

LogLevel log_level() noexcept;
bool log_enabled(LogLevel level) noexcept;
void write_log(LogLevel level, fmt::string_view format, fmt::format_args arguments) noexcept;

/// Sends the calling thread's messages to `handler` from now on, in place of the process's.
void divert_log(const LogHandler* handler) noexcept;

template <class... Arguments>
void log(LogLevel level, fmt::format_string<Arguments...> format,
         Arguments&&... arguments) noexcept {
  if (log_enabled(level)) {
    write_log(level, format, fmt::make_format_args(arguments...));
  }
}

}  // namespace kiln::detail
