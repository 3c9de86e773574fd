#include "planner/timings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <sstream>

namespace kiln::planner {
namespace {

constexpr std::string_view problem_mark = "problem ";
constexpr std::string_view stake_mark = "stake ";

/// Parses the line of one plan. Nothing if it is malformed.
std::optional<Timing> to_timing(const std::string& line) {
  using enum LoopMethod;
  std::istringstream in{line};
  std::string method;
  Timing timing{};
  Resources resources;
  auto& [cells, threads, min_blocks] = timing.plan.tiling;
  char times = 0;
  in >> method >> timing.plan.depth >> cells.x >> times >> cells.y >> threads.x >> times >>
      threads.y >> resources.registers >> resources.local_memory >> timing.seconds;
  timing.seconds *= 1e-6;
  timing.resources = resources.registers > 0 ? std::optional{resources} : std::nullopt;
  for (const LoopMethod each : {sweeps, graph, fused, resident}) {
    if (in && timing.seconds > 0 && to_string(each) == method) {
      timing.plan.method = each;
      return timing;
    }
  }
  return std::nullopt;
}

}  // namespace

const Timing* TimedProblem::find(const LoopPlan& plan) const {
  const auto found = std::ranges::find(timings, plan, &Timing::plan);
  return found != timings.end() ? &*found : nullptr;
}

double TimedProblem::best() const {
  return timings.empty() ? detail::infinite_time
                         : std::ranges::min(timings, {}, &Timing::seconds).seconds;
}

Timings read_timings(const std::filesystem::path& file) {
  std::ifstream in{file};
  Timings all;
  detail::Hardware& hardware = all.hardware;
  std::string line;
  in >> line >> hardware.multiprocessors >> hardware.clock >> hardware.bandwidth >>
      hardware.cache_size >> hardware.double_cost >> hardware.shared_memory >>
      hardware.overlaps_launches >> std::ws;
  if (line != "device" || !std::getline(in, all.device)) {
    throw std::runtime_error{file.native() + " cannot be read, or does not begin with a device"};
  }
  for (int number = 2; std::getline(in, line); ++number) {
    if (line.starts_with(problem_mark)) {
      all.problems.push_back({to_problem(line.substr(problem_mark.size()))});
    } else if (double stake = 0; line.starts_with(stake_mark) && !all.problems.empty() &&
                                 std::istringstream{line.substr(stake_mark.size())} >> stake &&
                                 stake > 0) {
      all.problems.back().stake = stake;
    } else if (const std::optional<Timing> timing = to_timing(line);
               timing && !all.problems.empty()) {
      all.problems.back().timings.push_back(*timing);
    } else {
      throw std::runtime_error{
          fmt::format("{}:{}: this is no timing: {}", file.native(), number, line)};
    }
  }
  return all;
}

void write_timings(const Timings& timings, const std::filesystem::path& file) {
  const detail::Hardware& hardware = timings.hardware;
  std::string text =
      fmt::format("device {} {:g} {:g} {:g} {} {} {:d} {}\n", hardware.multiprocessors,
                  hardware.clock, hardware.bandwidth, hardware.cache_size, hardware.double_cost,
                  hardware.shared_memory, hardware.overlaps_launches, timings.device);
  for (const auto& [problem, own, stake] : timings.problems) {
    text += fmt::format("{}{}\n", problem_mark, to_string(problem));
    text += stake != 1 ? fmt::format("{}{}\n", stake_mark, stake) : "";
    for (const auto& [plan, resources, seconds] : own) {
      const auto& [cells, threads, min_blocks] = plan.tiling;
      const Resources used = resources.value_or(Resources{});
      text += fmt::format("{} {} {}x{} {}x{} {} {} {:.4g}\n", to_string(plan.method), plan.depth,
                          cells.x, cells.y, threads.x, threads.y, used.registers, used.local_memory,
                          1e6 * seconds);
    }
  }
  if (!(std::ofstream{file} << text << std::flush)) {
    throw std::runtime_error{file.native() + " cannot be written"};
  }
}

}  // namespace kiln::planner
