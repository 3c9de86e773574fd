#pragma once

#include <memory>

#include "runtime/module_state.hpp"

// A cache of loaded modules. Unused ones stay loaded, up to a size limit, since a load and an
// unload each wait for the device.
namespace kiln::detail {

/// A module that no other caller has, in the same state as a fresh load.
std::shared_ptr<ModuleState> load_exclusive(const ObjectCode& code);

/// The module that all callers share for this code, variables included.
std::shared_ptr<ModuleState> load_shared(const ObjectCode& code);

}  // namespace kiln::detail
