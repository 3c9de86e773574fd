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
  /// Notes the prefixes that this compile paid for.
  ~Precompiler();

  /// It makes the header, if the program's prefix has been paid for before.
  std::optional<PrecompiledHeader> find(const Occasion& occasion);
  /// Says how long the run took that followed `find`.
  void count(std::chrono::steady_clock::duration taken);
  /// Says that NVRTC would not take `header`.
  static void discard(const PrecompiledHeader& header);

 private:
  std::optional<PrecompiledHeader> make_if_due(const Occasion& occasion, const Prefix& prefix,
                                               bool has_large_header);

  std::vector<Split> passed_over_;  ///< By the last `find`.
  std::vector<Split> paid_for_;
};

}  // namespace kiln::detail
