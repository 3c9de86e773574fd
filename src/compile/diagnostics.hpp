#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/diagnostic.hpp"

namespace kiln::detail {

/// The messages in a log of NVRTC, ptxas, nvJitLink or the driver's linker.
std::vector<Diagnostic> parse_diagnostics(std::string_view log);

/// A diagnostic, with the line of source that the log quotes after it, if any.
struct Message {
  Diagnostic diagnostic;
  std::string_view quoted{};
  std::size_t column = 0;  ///< From 0.
};

std::vector<Message> parse_messages(std::string_view log);

/// An NVRTC log without the paragraphs that `is_unwanted` picks.
std::string without_messages(std::string_view log,
                             const std::function<bool(std::string_view)>& is_unwanted);

}  // namespace kiln::detail
