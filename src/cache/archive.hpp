#pragma once

#include "cache/disk_store.hpp"

// A cache's entries in one file, which docs/formats.md lays out. Users keep these files, so a
// change needs a new version, a reader for the old one, and a new golden file in tests/data/.
namespace kiln::detail {

/// Both return the number of entries.
std::uint64_t export_entries(DiskStore& disk, const fs::path& path);
std::uint64_t import_entries(DiskStore& disk, const fs::path& path);

}  // namespace kiln::detail
