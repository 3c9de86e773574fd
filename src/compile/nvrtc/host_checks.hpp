#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "code/code_data.hpp"
#include "compile/source/host_code.hpp"

// NVRTC is given host functions and variables as declarations of device ones. These find out from
// its log and its PTX whether device code used any, which nvcc would refuse.
namespace kiln::detail {

/// Whether any host function or variable is still declared, so that device code could use it.
bool may_use_host_code(const HostCode& code);

/// Returns an error for each use of a host function or variable by device code.
std::vector<Diagnostic> find_uses_of_host_code(const HostCode& code, std::string_view log,
                                               std::string_view ptx);

/// Removes the host's variables, which NVRTC was given as references, from `contents`.
void unlist_host_variables(const HostCode& code, Contents& contents);

/// The sizes of the large arrays that PTX defines and never uses, by their qualified names.
std::map<std::string, std::size_t> unused_arrays(std::string_view ptx);

}  // namespace kiln::detail
