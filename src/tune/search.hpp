#pragma once

#include "kiln/tune.hpp"

namespace kiln::detail {

struct Runnable {
  std::function<void()> run;  ///< Puts work on the stream.
  double units = 1;           ///< Its time is divided by this.
};

/// What a search is over.
struct Candidates {
  std::vector<Variant> variants;
  /// Nothing if a variant needs no code of its own.
  std::function<std::optional<Job>(const Variant&)> job_of;
  std::function<Runnable(const Variant&, const std::optional<ObjectCode>&)> load;
};

/// Tries the variants in their order, and gives them with the fastest first, which has a time.
std::vector<Trial> search(StreamRef stream, const Candidates& candidates,
                          const TuneOptions& options, std::string_view name);

}  // namespace kiln::detail
