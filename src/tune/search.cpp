#include "tune/search.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <set>

#include "kiln/buffer.hpp"
#include "kiln/detail/interrupt.hpp"
#include "runtime/overlap.hpp"
#include "support/fail.hpp"
#include "support/log.hpp"
#include "support/progress_bar.hpp"

namespace kiln::detail {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::size_t compiles_ahead = 128;
constexpr std::size_t max_finalists = 8;
/// A device that is kept busy lowers its clock, and more for some kernels than for others. So where
/// runs may repeat, the finalists take turns at running without a pause for this long.
constexpr Milliseconds sustained_length{25};
constexpr int sustained_turns = 3;
constexpr std::string_view out_of_time = "the budget ran out";

/// Copies of the arrays that runs change.
class Backup {
 public:
  Backup(StreamRef stream, const std::vector<AnyArrayView>& arrays) : stream_{stream} {
    for (const AnyArrayView& array : arrays) {
      if (!array.empty() && !array.is_read_only()) {
        const auto size = static_cast<std::int64_t>(array.element().size);
        const Span span = span_of(array);
        const DeviceSpan bytes{
            static_cast<char*>(const_cast<void*>(array.address())) + span.first * size,
            static_cast<std::size_t>((span.last - span.first + 1) * size)};
        copies_.emplace_back(bytes, Buffer<char>{stream, bytes});
      }
    }
  }
  Backup(const Backup&) = delete;
  Backup& operator=(const Backup&) = delete;

  ~Backup() {
    try {
      const InterruptScope never{[] {}};
      restore();
      stream_.synchronize();
    } catch (const Error& error) {
      log(LogLevel::warning, "the tuner cannot restore the arrays: {}", error.what());
    }
  }

  void restore() const {
    for (const auto& [original, saved] : copies_) {
      copy(stream_, saved, original);
    }
  }

 private:
  StreamRef stream_;
  std::vector<std::pair<DeviceSpan<char>, Buffer<char>>> copies_;
};

class Search {
 public:
  Search(StreamRef stream, const Candidates& candidates, const TuneOptions& options)
      : stream_{stream}, candidates_{candidates}, options_{options} {}
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;

  ~Search() {
    for (const auto& compile : compiles_) {
      if (compile) {
        compile->cancel();
      }
    }
  }

  std::vector<Trial> run() {
    std::vector<Trial> trials;
    trials.reserve(candidates_.variants.size());  // The finalists point into it.
    for (const Variant& variant : candidates_.variants) {
      bar_.show(trials.size());
      Trial& trial = trials.emplace_back(variant);
      compile_ahead();
      try {
        trial.problem = Clock::now() < deadline_ ? attempt(trial) : out_of_time;
      } catch (const Error& error) {
        trial.problem = error.what();
        check_device(variant);
      }
      bar_.clear();
      log(LogLevel::debug, "{}: {}", to_string(variant),
          trial.time ? fmt::format("{:.4g} ms", trial.time->count()) : trial.problem);
    }
    bar_.show(trials.size());
    if (candidates_.may_repeat) {
      time_finalists_sustained();
    } else {
      time_finalists();
    }
    // A short time cannot be compared with a long one.
    std::ranges::stable_sort(trials, {}, [&](const Trial& trial) {
      return std::pair{!sustained_.contains(to_string(trial.variant)),
                       trial.time.value_or(Milliseconds::max())};
    });
    return trials;
  }

 private:
  struct Finalist {
    Trial* trial;
    std::optional<ObjectCode> code;
  };

  void compile_ahead() {
    while (compiles_.size() < compiles_ahead && submitted_ < candidates_.variants.size() &&
           Clock::now() < deadline_) {
      const auto job = candidates_.job_of(candidates_.variants[submitted_++]);
      compiles_.push_back(job ? std::optional{service_.submit({*job}).front()} : std::nullopt);
    }
  }

  /// Loads, checks and times one variant. Returns why it cannot be used, or else an empty string.
  std::string attempt(Trial& trial) {
    const std::optional<CodeFuture> compile = compiles_.front();
    if (compile && !compile->wait_for(
                       std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now()))) {
      return std::string{out_of_time};
    }
    compiles_.pop_front();
    const auto code = compile ? std::optional{compile->get()} : std::nullopt;
    const Runnable runnable = candidates_.load(trial.variant, code);
    backup_.restore();
    runnable.run(1);
    stream_.synchronize();
    if (options_.check && !options_.check()) {
      return "its result is wrong";
    }
    trial.time = median_time(runnable);
    best_ = std::min(best_, *trial.time);
    finalists_.emplace(*trial.time, Finalist{&trial, code});
    if (finalists_.size() > max_finalists) {
      // The first variant is what the caller would have had, so it stays for the sustained runs.
      const auto last = std::prev(finalists_.end());
      const bool stays =
          candidates_.may_repeat && last->second.trial->variant == candidates_.variants[0];
      finalists_.erase(stays ? std::prev(last) : last);
    }
    return {};
  }

  // The first times were taken while compiles had every core, which slows short launches.
  void time_finalists() const {
    for (const auto& [time, finalist] : finalists_) {
      if (finalists_.size() == 1 || Clock::now() >= deadline_ || time / 2 > best_) {
        return;
      }
      Trial& trial = *finalist.trial;
      try {
        trial.time = std::min(time, median_time(candidates_.load(trial.variant, finalist.code)));
      } catch (const Error& error) {
        trial.time.reset();
        trial.problem = error.what();
        check_device(trial.variant);
      }
    }
  }

  void time_finalists_sustained() {
    std::map<Trial*, std::vector<Milliseconds>> times;
    for (int turn = 0; turn < sustained_turns && finalists_.size() > 1; ++turn) {
      std::map<Trial*, Milliseconds> this_turn;
      for (const auto& [time, finalist] : finalists_) {
        if (Clock::now() >= deadline_) {
          this_turn.clear();
          break;
        }
        if (time / 1.5 <= best_) {
          this_turn[finalist.trial] =
              sustained_time(candidates_.load(finalist.trial->variant, finalist.code), time);
        }
      }
      for (const auto& [trial, time] : this_turn) {
        times[trial].push_back(time);
      }
    }
    for (auto& [trial, all] : times) {
      std::ranges::sort(all);
      trial->time = all[all.size() / 2];
      sustained_.insert(to_string(trial->variant));
    }
  }

  /// `expected` is the time of one unit.
  Milliseconds sustained_time(const Runnable& runnable, Milliseconds expected) const {
    constexpr double max_runs = 2000;
    const double runs =
        std::clamp(std::ceil(sustained_length /
                             std::max(expected * runnable.units, sustained_length / max_runs)),
                   1.0, max_runs);
    backup_.restore();
    runnable.run(1);
    const Event start{stream_, {.timing = true}};
    runnable.run(static_cast<int>(runs));
    return (Event{stream_, {.timing = true}} - start) / (runs * runnable.units);
  }

  // Short runs are repeated often, and one that is plainly losing hardly at all.
  Milliseconds median_time(const Runnable& runnable) const {
    const Event start{stream_, {.timing = true}};
    const Event end{stream_, {.timing = true}};
    std::vector<Milliseconds> times;
    for (Milliseconds total{}; times.size() < 3 || (times.size() < 31 && total < 20ms);) {
      backup_.restore();
      start.record(stream_);
      runnable.run(1);
      end.record(stream_);
      const Milliseconds time = end - start;
      total += time;
      times.push_back(time / runnable.units);
      if (Clock::now() >= deadline_ || (times.size() > 1 && std::ranges::min(times) / 2 > best_)) {
        break;
      }
    }
    std::ranges::sort(times);
    return times[(times.size() - 1) / 2];
  }

  /// A kernel that faults leaves the context unusable, so there is no skipping it.
  void check_device(const Variant& variant) const {
    try {
      stream_.synchronize();
    } catch (const DriverError& error) {
      throw DriverError{fmt::format("the variant {} faulted, so rule it out with `allows`: {}",
                                    to_string(variant), error.what()),
                        error.code()};
    }
  }

  StreamRef stream_;
  const Candidates& candidates_;
  const TuneOptions& options_;
  Clock::time_point deadline_ =
      Clock::now() + std::min<std::chrono::milliseconds>(options_.budget, std::chrono::years{100});
  Backup backup_{stream_, options_.in_place};
  CompileService service_ = options_.service.value_or(CompileService{});
  std::deque<std::optional<CodeFuture>> compiles_;
  std::multimap<Milliseconds, Finalist> finalists_;
  std::set<std::string> sustained_;  ///< The variants whose times are those of sustained runs.
  ProgressBar bar_{candidates_.variants.size()};
  std::size_t submitted_ = 0;
  Milliseconds best_ = Milliseconds::max();
};

}  // namespace

std::vector<Trial> search(StreamRef stream, const Candidates& candidates,
                          const TuneOptions& options, std::string_view name) {
  if (stream.is_capturing() || options.budget <= 0ms) {
    fail("{} cannot be tuned during a capture, or with a budget of no time", name);
  }
  stream.synchronize();
  std::vector<Trial> trials = Search{stream, candidates, options}.run();
  if (!trials.front().time) {
    fail<Error>("none of the {} variants of {} can be used. The first, {}: {}", trials.size(), name,
                to_string(trials.front().variant), trials.front().problem);
  }
  const auto timed = std::ranges::count(trials, "", &Trial::problem);
  log(LogLevel::info, "{} is fastest with {}; {} variants were timed, and {} skipped", name,
      to_string(trials.front().variant), timed, std::ssize(trials) - timed);
  return trials;
}

}  // namespace kiln::detail
