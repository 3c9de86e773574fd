#pragma once

#include "kiln/tune.hpp"

namespace kiln::detail {

struct Runnable {
  /// Puts work on the stream. That is `count` times as much, if the candidates `may_repeat`.
  std::function<void(int count)> run;
  double units = 1;  ///< The time of one run is divided by this.
};

/// What a search is over.
struct Candidates {
  std::vector<Variant> variants;
  /// Nothing if a variant needs no code of its own.
  std::function<std::optional<Job>(const Variant&)> job_of;
  std::function<Runnable(const Variant&, const std::optional<ObjectCode>&)> load;
  /// Whether a run may follow the last with no restoring of the arrays.
  bool may_repeat = false;
};

/// Tries the variants in their order, and gives them with the fastest first, which has a time.
std::vector<Trial> search(StreamRef stream, const Candidates& candidates,
                          const TuneOptions& options, std::string_view name);

}  // namespace kiln::detail
