#include "cli/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

#include "support/environment.hpp"

namespace kiln::cli {

ProgressBar::ProgressBar(std::size_t total)
    : total_{total},
      is_wanted_{total > 1 && ::isatty(STDERR_FILENO) == 1 &&
                 detail::environment("TERM") != "dumb"} {}

void ProgressBar::show(std::size_t done) {
  constexpr std::size_t width = 30;
  if (is_wanted_) {
    std::fflush(stdout);
    fmt::print(stderr, "\r[{:<{}}] {} of {}", std::string(width * done / total_, '#'), width, done,
               total_);
    is_shown_ = true;
  }
}

void ProgressBar::clear() {
  if (std::exchange(is_shown_, false)) {
    std::fputs("\r\x1b[K", stderr);
  }
}

}  // namespace kiln::cli
