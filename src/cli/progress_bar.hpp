#pragma once

#include <cstddef>

namespace kiln::cli {

/// One line on the standard error, if that is a terminal and there are several things to count.
class ProgressBar {
 public:
  explicit ProgressBar(std::size_t total);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(std::size_t done);
  /// Makes way for other output.
  void clear();

 private:
  std::size_t total_;
  bool is_wanted_;
  bool is_shown_ = false;
};

}  // namespace kiln::cli
