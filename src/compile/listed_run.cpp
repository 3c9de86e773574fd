#include "compile/listed_run.hpp"

#include <atomic>

#include "compile/source/listing.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace kiln::detail {

std::optional<ListedRun> run_listed(NvrtcProgram& program, Flags flags) {
  static std::atomic<bool> takes_listing_flag{true};
  const MemoryFile listing;
  const bool lists = !listing.path().empty() && takes_listing_flag;
  if (lists) {
    flags.insert(flags.begin() + 1, Flag::parse(std::string{listing_flag} + listing.path()));
  }
  const bool succeeded = program.compile(spell(flags));
  ListedRun run{succeeded, program.log(), try_read_file(listing.path()).value_or("")};
  if (!succeeded && lists && run.listing.empty() && contains(run.log, "--list")) {
    takes_listing_flag = false;
    return std::nullopt;
  }
  return run;
}

}  // namespace kiln::detail
