#pragma once

#include <cstdint>

#include "support/file.hpp"

// What the system leaves to this process, in bytes.
namespace kiln::detail {

inline constexpr std::uint64_t no_limit = UINT64_MAX;

/// The largest file that `ulimit -f` allows. The limit holds for files in memory too.
std::uint64_t file_size_limit();

/// What can still be mapped, under `ulimit -v`, `ulimit -d` and strict accounting of memory.
std::uint64_t address_space_left();

/// The free space in `folder`, or 0 if this process cannot write there.
std::uint64_t free_space(const fs::path& folder);

}  // namespace kiln::detail
