#include "service/resources.hpp"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace kiln::detail {
namespace {

namespace fs = std::filesystem;

/// A compile with CUB peaks at a little less.
constexpr std::int64_t memory_per_worker = std::int64_t{512} << 20;
constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

/// The number after the word `label` in a file, or its first word. `absent` if that is no number.
std::int64_t number_in(const fs::path& file, std::int64_t absent, const std::string& label = {}) {
  std::ifstream stream{file};
  for (std::string word; !label.empty() && stream >> word && word != label;) {
  }
  std::int64_t number = 0;
  return stream >> number && number >= 0 ? number : absent;
}

/// The folders of this process's cgroups for `controller`, of version 1 or 2, and of their parents.
std::vector<fs::path> control_groups(const fs::path& root, const std::string& controller) {
  std::vector<fs::path> folders;
  std::ifstream groups{root / "proc/self/cgroup"};
  for (std::string id, names, path; std::getline(groups, id, ':') &&
                                    std::getline(groups, names, ':') &&
                                    std::getline(groups, path);) {
    if (names.empty() || ("," + names + ",").find("," + controller + ",") != std::string::npos) {
      folders.push_back(root / "sys/fs/cgroup" / (names.empty() ? "" : controller));
      for (const fs::path& part : fs::path{path}.relative_path()) {
        folders.push_back(folders.back() / part);
      }
    }
  }
  return folders;
}

std::int64_t usable_cores(const fs::path& root) {
  cpu_set_t allowed;
  std::int64_t cores = ::sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::int64_t{std::thread::hardware_concurrency()};
  for (const fs::path& group : control_groups(root, "cpu")) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (!(std::ifstream{group / "cpu.max"} >> quota >> period)) {
      quota = number_in(group / "cpu.cfs_quota_us", 0);
      period = number_in(group / "cpu.cfs_period_us", 0);
    }
    cores = quota > 0 && period > 0 ? std::min(cores, (quota + period - 1) / period) : cores;
  }
  return cores;
}

// The system drops cached files to make room, so they count as free.
std::int64_t free_memory(const fs::path& root) {
  std::int64_t free = number_in(root / "proc/meminfo", unlimited >> 10, "MemAvailable:") << 10;
  for (const fs::path& group : control_groups(root, "memory")) {
    const std::int64_t limit = std::min({number_in(group / "memory.max", unlimited),
                                         number_in(group / "memory.high", unlimited),
                                         number_in(group / "memory.limit_in_bytes", unlimited)});
    // Under version 1, only the totals count the groups below, as the usage does.
    const auto cached = [stat = group / "memory.stat"](const std::string& label) {
      return number_in(stat, number_in(stat, 0, label), "total_" + label);
    };
    const std::int64_t used = number_in(group / "memory.current", 0) +
                              number_in(group / "memory.usage_in_bytes", 0) -
                              cached("inactive_file") - cached("active_file");
    free = std::min(free, limit - std::max<std::int64_t>(used, 0));
  }
  return free;
}

}  // namespace

int affordable_workers(const fs::path& root) {
  const std::int64_t count = std::min(usable_cores(root), free_memory(root) / memory_per_worker);
  return static_cast<int>(std::max<std::int64_t>(count, 1));
}

std::uint64_t private_memory(int process) {
  const fs::path status = "/proc/" + std::to_string(process) + "/status";
  const std::int64_t own = number_in(status, -1, "RssAnon:");
  return static_cast<std::uint64_t>(own >= 0 ? own : number_in(status, 0, "VmRSS:")) << 10;
}

}  // namespace kiln::detail
