#include "compile/listed_run.hpp"

#include <atomic>

#include "compile/source/listing.hpp"
#include "support/memory_file.hpp"
#include "support/text.hpp"

namespace kiln::detail {

std::optional<ListedRun> run_listed(NvrtcProgram& program, Flags flags) {
  static std::atomic<bool> takes_listing_flag{true};
  const MemoryFile file;
  if (file.path().empty() || !takes_listing_flag) {
    return run_unlisted(program, flags);
  }
  flags.insert(flags.begin() + 1, Flag::parse(std::string{listing_flag} + file.path()));
  ListedRun run = run_unlisted(program, flags);
  std::optional<std::string> listing = file.read();
  if (!listing) {
    return std::nullopt;
  }
  run.listing = std::move(*listing);
  if (!run.succeeded && run.listing.empty() && contains(run.log, "--list")) {
    takes_listing_flag = false;
    return std::nullopt;
  }
  return run;
}

ListedRun run_unlisted(NvrtcProgram& program, const Flags& flags) {
  const bool succeeded = program.compile(spell(flags));
  return {succeeded, program.log(), {}};
}

}  // namespace kiln::detail
