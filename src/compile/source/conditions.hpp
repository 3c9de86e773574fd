#pragma once

#include <optional>
#include <vector>

#include "compile/source/listing.hpp"
#include "compile/source/vocabulary.hpp"
#include "kiln/diagnostic.hpp"

namespace kiln::detail {

/// Where NVRTC's preprocessor may have gone another way than nvcc's.
struct Divergences {
  /// A warning for each condition that only the host's compiler can decide.
  std::vector<Diagnostic> conditions;
  /// An error at the first use of a macro that `#pragma pop_macro`, which NVRTC lacks, had
  /// restored.
  std::optional<Diagnostic> restored_macro;
  /// The first launch that `__CUDACC_RTC__` hides.
  std::optional<Diagnostic> hidden_launch;
};

/// Whether a program that mentions these names may have divergences that matter without host code.
bool may_diverge(const Vocabulary& vocabulary);

/// Finds the divergences in the program's own files in a listing.
Divergences find_divergences(const ListedFile& top, const std::string& name, const Flags& flags);

}  // namespace kiln::detail
