// Times plans on a GPU, fits the planner's weights to those times, and shows how well it then
// chooses.

#include <fmt/core.h>
#include <unistd.h>

#include <CLI/CLI.hpp>

#include "planner/fit.hpp"
#include "planner/gather.hpp"
#include "planner/judge.hpp"

namespace kiln::planner {
namespace {

using detail::PlanStudy;

struct Options {
  std::filesystem::path file;
  std::filesystem::path source;
  std::vector<std::string> only;
  bool stores = false;
  unsigned seed = 1;
  std::size_t problems = 115;
  Sample sample;
};

void report(const Problem& problem, const Timing& chosen, const Timing& best,
            std::vector<double>& shares) {
  shares.push_back(best.seconds / chosen.seconds);
  fmt::print("{:3.0f}%  {:<46}{:>9.4g} us  {}{}\n", 100 * shares.back(), to_string(problem),
             1e6 * chosen.seconds, to_string(chosen.plan),
             chosen.plan == best.plan ? "" : "; against " + to_string(best.plan));
  std::fflush(stdout);
}

void sum_up(const std::vector<double>& shares) {
  const Summary summary{shares};
  fmt::print(
      "The planner's choices reach {:.1f}% of the best speed in the geometric mean, and {:.1f}% at "
      "worst.\n",
      100 * summary.mean, 100 * summary.worst);
}

void require_same_device(const Timings& timings, Device device) {
  if (timings.device != device.name()) {
    throw std::runtime_error{
        fmt::format("the timings are those of {}, and not of {}", timings.device, device.name())};
  }
}

void gather_all(const Options& options) {
  const Stream stream;
  Timings timings{stream.device().name(), PlanStudy::model_of(stream.device()).hardware};
  if (std::filesystem::exists(options.file)) {
    timings = read_timings(options.file);
    require_same_device(timings, stream.device());
  }
  for (const Problem& problem : draw_problems(options.seed, options.problems)) {
    if (std::ranges::count(timings.problems, problem, &TimedProblem::problem) == 0) {
      timings.problems.push_back({problem});
    }
  }
  for (std::size_t done = 0; TimedProblem& timed : timings.problems) {
    gather(timed, options.sample, stream);
    write_timings(timings, options.file);
    fmt::print("{} of {}: {}\n", ++done, timings.problems.size(), to_string(timed.problem));
    std::fflush(stdout);
  }
}

void judge_all(const Timings& timings, const detail::Weights& weights) {
  std::vector<double> shares;
  for (const TimedProblem& timed : timings.problems) {
    report(timed.problem, choice_for(timed, {timings.hardware, weights}),
           *std::ranges::min_element(timed.timings, {}, &Timing::seconds), shares);
  }
  sum_up(shares);
}

/// Reads a file of timings, and drops the problems that `gather` did not get to.
Timings read_timed(const std::filesystem::path& file) {
  Timings timings = read_timings(file);
  std::erase_if(timings.problems, [](const TimedProblem& each) { return each.timings.empty(); });
  if (timings.problems.empty()) {
    throw std::runtime_error{file.native() + " has no timings; gather some first"};
  }
  return timings;
}

void fit_all(const Options& options) {
  const Timings timings = read_timed(options.file);
  if (options.stores) {
    require_same_device(timings, Device::current());
  }
  const detail::Weights weights = fit(timings, {}, options.only);
  judge_all(timings, weights);
  if (options.stores) {
    PlanStudy::store_weights(Device::current(), weights);
    fmt::print("They are stored with the results of tuning, for each {}.\n", timings.device);
  }
  if (!options.source.empty()) {
    write_source(weights, options.source);
  }
}

void try_new_problems(const Options& options) {
  // No winner of the user's may count, nor be replaced. The model is read first, with its weights.
  const Stream stream;
  PlanStudy::model_of(stream.device());
  const auto winners =
      std::filesystem::temp_directory_path() / fmt::format("kiln-trial-{}", ::getpid());
  ::setenv("KILN_TUNING_DIR", winners.c_str(), 1);
  std::vector<double> shares;
  std::vector<Problem> problems = draw_problems(options.seed, options.problems);
  for (const Problem& problem : problems) {
    const auto [untuned, tuned] = time_untuned_and_tuned(problem, stream);
    report(problem, untuned, tuned, shares);
  }
  std::filesystem::remove_all(winners);
  sum_up(shares);
}

}  // namespace
}  // namespace kiln::planner

int main(int count, char** arguments) try {
  using namespace kiln::planner;
  Options options;
  CLI::App app{"Fits the planner of time loops to a GPU."};
  app.require_subcommand(1);
  CLI::App* const gather =
      app.add_subcommand("gather", "Adds the times of plans on this GPU to a file.");
  CLI::App* const fit = app.add_subcommand("fit", "Fits the weights to such a file.");
  CLI::App* const judge =
      app.add_subcommand("judge", "Shows what the built-in weights choose in it.");
  CLI::App* const trial = app.add_subcommand("try", "Times new problems, untuned and tuned.");
  for (CLI::App* const command : {gather, fit, judge}) {
    command->add_option("file", options.file, "The timings")->required();
  }
  for (CLI::App* const command : {gather, trial}) {
    command->add_option("--seed", options.seed, "Of the problems")->required(command == trial);
    command->add_option("--problems", options.problems, "How many to draw")->capture_default_str();
  }
  gather
      ->add_option("--likeliest", options.sample.likeliest, "Passes of each problem, from the top")
      ->capture_default_str();
  gather->add_option("--others", options.sample.others, "Further passes, at random")
      ->capture_default_str();
  fit->add_flag("--store", options.stores, "Has Kiln use the weights on this kind of GPU");
  fit->add_option("--only", options.only, "Fits just the weights whose names begin so");
  fit->add_option("--source", options.source, "A weights.def to put them in")
      ->check(CLI::ExistingFile);
  gather->callback([&] { gather_all(options); });
  fit->callback([&] { fit_all(options); });
  judge->callback([&] { judge_all(read_timed(options.file), {}); });
  trial->callback([&] { try_new_problems(options); });
  CLI11_PARSE(app, count, arguments);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "kiln_fit_planner: %s\n", error.what());
  return 1;
}
