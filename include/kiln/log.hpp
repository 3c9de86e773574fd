#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstdint>
#include <functional>
#include <string_view>

#include "kiln/detail/export.hpp"

namespace kiln {

enum class LogLevel : std::uint8_t { debug, info, warning, off };

using LogHandler = std::function<void(LogLevel level, std::string_view message)>;

/// Drops messages below `level`. Until this is called `KILN_LOG` decides, and else `warning`.
KILN_API void set_log_level(LogLevel level) noexcept;

/// Sends messages to `handler`, on whichever thread made them. An empty one restores stderr.
KILN_API void set_log_handler(LogHandler handler);

}  // namespace kiln

#endif
