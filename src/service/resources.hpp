#pragma once

#include <cstdint>
#include <filesystem>

namespace kiln::detail {

/// As many workers as this process's cores and free memory allow, within the limits of its control
/// groups. At least 1. `root` is where /proc and /sys lie.
int affordable_workers(const std::filesystem::path& root = "/");

/// The bytes in memory that are a process's own, and not those of a file.
std::uint64_t private_memory(int process);

}  // namespace kiln::detail
