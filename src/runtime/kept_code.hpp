#pragma once

#include <memory>

#include "runtime/module_state.hpp"

// Loads outlast their users, up to a bound, since a load and an unload each wait for the device.
namespace kiln::detail {

/// A load that nobody else has, and that is as new.
std::shared_ptr<ModuleState> load_alone(const ObjectCode& code);

/// The one load that all callers share.
std::shared_ptr<ModuleState> load_shared(const ObjectCode& code);

}  // namespace kiln::detail
