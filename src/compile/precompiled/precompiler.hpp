#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "compile/precompiled/header.hpp"

namespace kiln::detail {

std::uint64_t max_precompiled_size();

/// Has this process, and those that it forks from now on, share their precompiled headers in
/// `folder`. They then precompile any prefix that repeats, however cheap.
void share_precompiled_headers(const fs::path& folder);

/// Decides, for one compile, which precompiled header to use and when to make one.
class Precompiler {
 public:
  Precompiler() = default;
  Precompiler(const Precompiler&) = delete;
  Precompiler& operator=(const Precompiler&) = delete;
  /// Counts a use of each prefix that was slow to compile without a precompiled header.
  ~Precompiler();

  /// Returns a precompiled header for the longest prefix that has one. It first makes one, if
  /// earlier compiles have used that prefix often enough.
  std::optional<PrecompiledHeader> find(const PrecompileRequest& compile);
  /// Reports the duration of the run that followed `find`.
  void report_time(std::chrono::steady_clock::duration taken);
  /// Forgets a header that NVRTC would not take.
  static void discard(const PrecompiledHeader& header);

 private:
  std::optional<PrecompiledHeader> make_if_due(const PrecompileRequest& compile,
                                               const Prefix& prefix, bool has_large_header);

  std::vector<Split> without_header_;  ///< Those for which the last `find` had no header.
  std::vector<Split> slow_splits_;
};

}  // namespace kiln::detail
