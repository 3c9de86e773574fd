#pragma once

#include <vector>

#include "code/code_data.hpp"

namespace kiln::detail {

/// Makes one fatbin of cubins and PTX, with all their signatures, names and warnings. Throws
/// `ArgumentError` if a kernel's parameters differ between them.
CodeData pack_fatbin(const std::string& name, const std::vector<CodeData>& images);

}  // namespace kiln::detail
