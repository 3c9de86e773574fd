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

/// Whether `log` or the PTX could show any.
bool may_use_host_code(const HostCode& code);

/// An error for each.
std::vector<Diagnostic> find_uses_of_host_code(const HostCode& code, std::string_view log,
                                               std::string_view ptx);

/// Takes the host's variables, of which NVRTC has made references, off the list.
void unlist_host_variables(const HostCode& code, Contents& contents);

/// The sizes of the large arrays that PTX defines and never uses, by their qualified names.
std::map<std::string, std::size_t> idle_arrays(std::string_view ptx);

}  // namespace kiln::detail
