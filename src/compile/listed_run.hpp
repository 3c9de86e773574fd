#pragma once

#include "compile/flag.hpp"
#include "compile/nvrtc_program.hpp"

namespace kiln::detail {

/// The log of one run of NVRTC, and its listing of the lines that it read.
struct ListedRun {
  bool succeeded = false;
  std::string log;
  std::string listing;  ///< See source/listing.hpp. Empty if this NVRTC writes none.
};

/// Compiles `program`. Nothing if NVRTC refused to write a listing, or `ulimit -f` cut that short.
std::optional<ListedRun> run_listed(NvrtcProgram& program, Flags flags);
ListedRun run_unlisted(NvrtcProgram& program, const Flags& flags);

}  // namespace kiln::detail
