#pragma once

#include <csignal>
#include <initializer_list>
#include <utility>
#include <vector>

namespace kiln::detail {

/// Keeps signals from the calling thread while it lives, and from the threads that that starts.
class BlockedSignals {
 public:
  /// Blocks all signals but those of faults, such as SIGSEGV.
  BlockedSignals();
  explicit BlockedSignals(std::initializer_list<int> numbers);
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals();

 private:
  sigset_t before_{};
};

/// While it lives, this thread's write to a broken pipe or past `ulimit -f` fails with no signal.
class QuietWrites {
 public:
  QuietWrites();
  QuietWrites(const QuietWrites&) = delete;
  QuietWrites& operator=(const QuietWrites&) = delete;
  ~QuietWrites();

 private:
  BlockedSignals blocked_{SIGPIPE, SIGXFSZ};
  sigset_t ours_{};  ///< Those of the two that were not pending already.
};

/// For a call that changes the handlers of these signals: it holds them back on the calling
/// thread, and afterwards puts each handler back with its flags and mask.
class SavedSignalHandlers {
 public:
  explicit SavedSignalHandlers(std::initializer_list<int> numbers);
  SavedSignalHandlers(const SavedSignalHandlers&) = delete;
  SavedSignalHandlers& operator=(const SavedSignalHandlers&) = delete;
  ~SavedSignalHandlers();

 private:
  BlockedSignals blocked_;
  std::vector<std::pair<int, struct sigaction>> handlers_;
};

}  // namespace kiln::detail
