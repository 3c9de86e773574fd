#pragma once

#include "kiln/tune.hpp"

namespace kiln::detail {

/// A variant that has been loaded, and can be timed.
struct Runnable {
  /// Puts work on the stream. That is `count` times as much, if the candidates `may_repeat`.
  std::function<void(int count)> run;
  double units = 1;  ///< The time of one run is divided by this.
};

/// The variants that a search compares, and how to compile and load each.
struct Candidates {
  std::vector<Variant> variants;
  /// The compile that a variant needs. Nothing if it needs no code of its own.
  std::function<std::optional<Job>(const Variant&)> job_of;
  std::function<Runnable(const Variant&, const std::optional<ObjectCode>&)> load;
  /// Whether a run may follow the last with no restoring of the arrays.
  bool may_repeat = false;
};

/// Times the variants in their order, and returns their trials with the fastest first. Throws if
/// none could be timed.
std::vector<Trial> search(StreamRef stream, const Candidates& candidates,
                          const TuneOptions& options, std::string_view name);

}  // namespace kiln::detail
