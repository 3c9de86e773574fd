#pragma once

#include <cstddef>
#include <functional>

namespace kiln::detail {

/// Runs `work` on a new thread that has a large stack and takes no signals, and waits for it. Its
/// log and its exception come out on the calling thread.
///
/// If the wait is interrupted, `work` goes on to its own next check, so it must own all that it
/// uses. The calling thread then does not end, nor `exit`, before it has.
void run_on_large_stack(const std::function<void()>& work);

/// The bytes of the calling thread's stack.
std::size_t stack_size();

}  // namespace kiln::detail
