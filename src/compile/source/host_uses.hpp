#pragma once

#include <optional>
#include <vector>

#include "compile/source/host_code.hpp"
#include "compile/source/vocabulary.hpp"

namespace kiln::detail {

/// The effects of host code that are lost when it is set aside: nvcc would instantiate the
/// templates that it uses, and check their assertions.
struct HostUses {
  /// A warning for each template of a kernel or device variable, and for Thrust and CUB.
  std::vector<Diagnostic> instances;
  /// A warning for the first assertion that only host code would have checked.
  std::optional<Diagnostic> assertion;
  /// The indices of the tokens in all such assertions.
  std::vector<std::size_t> asserted_names;
};

/// `hidden_launch` is a place where the program launches a kernel unless NVRTC compiles it.
HostUses find_host_uses(const HostCode& code, const Vocabulary& vocabulary,
                        const std::optional<Diagnostic>& hidden_launch);

}  // namespace kiln::detail
