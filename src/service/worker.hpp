#pragma once

#include "support/socket.hpp"

namespace kiln::detail {

/// The life of a worker process: it runs the jobs that `host` sends, until it has grown too old.
void serve_jobs(const Channel& host) noexcept;

}  // namespace kiln::detail
