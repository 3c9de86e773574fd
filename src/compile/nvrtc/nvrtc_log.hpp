#pragma once

#include <string>
#include <string_view>

#include "compile/request.hpp"

namespace kiln::detail {

/// NVRTC's log with the user's names for files, and without the warnings that nvcc would not give.
/// `lacks_host_code` says that the program's host code was set aside.
std::string users_log(std::string_view log, const CompileRequest& request, bool lacks_host_code);

/// Moves each error that the stand-in of a host class raises to the line that needed the class.
std::string with_host_classes_blamed(std::string_view log);

}  // namespace kiln::detail
