#pragma once

#include <functional>

namespace kiln::detail {

/// Starts a detached thread that takes none of the host's signals, SIGPIPE included.
void start_thread(std::function<void()> work);

/// It differs in a forked child, which has none of its parent's other threads.
int process_id();

}  // namespace kiln::detail
