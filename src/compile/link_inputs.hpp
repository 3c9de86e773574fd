#pragma once

#include <string>
#include <vector>

#include "kiln/linker.hpp"

// What a link infers from its inputs: its target, whether to use LTO, and whether to add the device
// runtime.
namespace kiln::detail {

/// Returns `arch`, unless that is empty. Then it returns the default target, with a suffix as in
/// sm_90a if an input was made for that.
std::string arch_for(const std::vector<ObjectCode>& inputs, const std::string& arch);

/// Whether any input is LTO-IR, or is a container that may hold some.
bool may_hold_ltoir(const std::vector<ObjectCode>& inputs);

/// Whether a linker's log says that LTO was off for LTO-IR, or on with none to optimise.
bool needs_lto_switched(std::string_view log, bool lto);

/// Whether `code` is a cubin or PTX that imports functions of the device runtime, as a kernel that
/// launches kernels does.
bool needs_device_runtime(const ObjectCode& code);
/// Whether a linker's log says that the device runtime is missing.
bool lacks_device_runtime(std::string_view log);
bool is_of_device_runtime(const KernelInfo& kernel);
/// Throws `ToolkitError` if the toolkit has none.
ObjectCode device_runtime();

/// Why `input` cannot be linked for `arch`. Empty if its target fits, or is not known.
std::string why_not_linkable(const ObjectCode& input, const std::string& arch);

}  // namespace kiln::detail
