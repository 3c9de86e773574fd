#pragma once

#include <string_view>
#include <vector>

#include "kiln/diagnostic.hpp"

namespace kiln::detail {

/// The messages in a log of NVRTC, ptxas, nvJitLink or the driver's linker.
std::vector<Diagnostic> parse_diagnostics(std::string_view log);

}  // namespace kiln::detail
