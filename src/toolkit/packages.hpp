#pragma once

#include <string>
#include <string_view>

#include "toolkit/loaded.hpp"

// Which of NVIDIA's pip packages has each part of the toolkit, for the advice in error messages.
namespace kiln::detail {

/// Names the wheel of `part` and the command that installs it. `part` is an extra of NVIDIA's
/// cuda-toolkit, such as "cccl".
std::string how_to_install(std::string_view part, CudaVersion version);

/// The part that has `header`, as an include names it. Empty if it is none of the toolkit's.
std::string_view part_with_header(std::string_view header, CudaVersion version);

}  // namespace kiln::detail
