#pragma once

#include <string>
#include <string_view>

#include "compile/request.hpp"

namespace kiln::detail {

/// NVRTC's log with the user's names for files, and without the warnings that nvcc would not give.
/// `lacks_host_code` says that the program's host code was set aside.
std::string users_log(std::string_view log, const CompileRequest& request, bool lacks_host_code);

}  // namespace kiln::detail
