#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

#include "support/environment.hpp"

namespace kiln::detail {

/// One line on the standard error, if that is a terminal and there are several things to count.
class ProgressBar {
 public:
  explicit ProgressBar(std::size_t total)
      : total_{total},
        is_wanted_{total > 1 && ::isatty(STDERR_FILENO) == 1 && environment("TERM") != "dumb"} {}
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { clear(); }

  void show(std::size_t done) {
    constexpr std::size_t width = 30;
    if (is_wanted_) {
      std::fflush(stdout);
      fmt::print(stderr, "\r[{:<{}}] {} of {}", std::string(width * done / total_, '#'), width,
                 done, total_);
      is_shown_ = true;
    }
  }

  /// Makes way for other output.
  void clear() {
    if (std::exchange(is_shown_, false)) {
      std::fputs("\r\x1b[K", stderr);
    }
  }

 private:
  std::size_t total_;
  bool is_wanted_;
  bool is_shown_ = false;
};

}  // namespace kiln::detail
