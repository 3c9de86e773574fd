#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "cli/report.hpp"
#include "kiln/cache.hpp"

namespace kiln::cli {
namespace {

std::string in_mebibytes(std::uint64_t bytes) {
  return fmt::format("{:.2f} MiB", static_cast<double>(bytes) / (1 << 20));
}

void transfer(const Cache& cache, const CacheCommand& command) {
  const bool exporting = command.action == "export";
  const std::uint64_t entries =
      exporting ? cache.export_to(command.file) : cache.import_from(command.file);
  if (command.file == "/dev/stdout") {
    return;
  }
  if (command.json) {
    print_json({{"file", command.file.native()}, {"entries", entries}});
  } else {
    fmt::print("{} {} entries {} {}\n", exporting ? "Exported" : "Imported", entries,
               exporting ? "to" : "from", command.file.native());
  }
}

}  // namespace

Status run(const CacheCommand& command) {
  const bool takes_file = command.action == "export" || command.action == "import";
  if (takes_file == command.file.empty()) {
    throw UsageError{
        fmt::format("cache {} takes {}", command.action, takes_file ? "a file" : "no file")};
  }
  // Not the default one: the disk can be managed while KILN_CACHE is off.
  const Cache cache{{.remote = ""}};
  if (takes_file) {
    transfer(cache, command);
    return Status::done;
  }
  const CacheUsage usage = cache.usage();
  const bool clearing = command.action == "clear";
  if (clearing) {
    cache.clear();
  }
  if (command.json) {
    print_json({{"directory", usage.directory.native()},
                {clearing ? "removed_entries" : "entries", usage.entries},
                {clearing ? "removed_size" : "size", usage.size},
                {"max_size", usage.max_size}});
  } else if (usage.directory.empty()) {
    fmt::print("The cache uses no disk, as KILN_CACHE_MAX_SIZE is 0.\n");
  } else if (clearing) {
    fmt::print("Removed {} entries, {}, from {}\n", usage.entries, in_mebibytes(usage.size),
               usage.directory.native());
  } else {
    fmt::print("directory  {}\nentries    {}\nsize       {} of {}\n", usage.directory.native(),
               usage.entries, in_mebibytes(usage.size), in_mebibytes(usage.max_size));
  }
  return Status::done;
}

}  // namespace kiln::cli
