#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "cli/commands.hpp"

namespace kiln::cli {

using Json = nlohmann::ordered_json;

/// Prints `object` on one line. Bytes that are not UTF-8 become U+FFFD.
void print_json(const Json& object);

/// Prints the kernels of the code that `produce` gives for `file`, or the error that it throws.
Status report(const fs::path& file, bool json, const std::function<ObjectCode()>& produce);

}  // namespace kiln::cli
