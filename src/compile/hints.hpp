#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kiln::detail {

/// Lines of advice for the errors in `log` that come of NVRTC compiling no host code.
std::string hints_for(std::string_view log, const std::vector<std::string>& host_functions);

/// Whether a demangled function has one of these unqualified names.
bool is_named_among(std::string_view function, const std::vector<std::string>& names);

}  // namespace kiln::detail
