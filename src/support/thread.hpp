#pragma once

#include <functional>

namespace kiln::detail {

/// Starts a detached thread that takes none of the host's signals, SIGPIPE included.
void start_thread(std::function<void()> work);

/// This process's ID, by which an object can tell that it is in a forked child, without its
/// threads.
int process_id();

}  // namespace kiln::detail
