#pragma once

#include <string>
#include <vector>

#include "kiln/linker.hpp"
#include "kiln/program.hpp"

// Typed options, checked and spelled for each back end.
namespace kiln::detail {

std::vector<std::string> nvrtc_flags(const ProgramOptions& options, CodeType type);

/// `options.kernels_used` must hold lowered names.
std::vector<std::string> nvjitlink_flags(const LinkerOptions& options, CodeType type);

}  // namespace kiln::detail
