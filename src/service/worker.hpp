#pragma once

#include "support/socket.hpp"

namespace kiln::detail {

/// The main loop of a worker process. It runs the jobs that `host` sends, until it has run too many
/// or holds too much memory.
void serve_jobs(const Channel& host) noexcept;

}  // namespace kiln::detail
