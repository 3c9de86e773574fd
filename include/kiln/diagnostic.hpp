#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstdint>
#include <string>
#include <string_view>

#include "kiln/detail/export.hpp"

namespace kiln {

enum class Severity : std::uint8_t { note, warning, error };

KILN_API std::string_view to_string(Severity severity) noexcept;

/// One message from a compiler or linker.
struct Diagnostic {
  std::string file{};  ///< Empty if the message has no place.
  int line = 0;        ///< From 1, or 0 if the message has no line.
  Severity severity = Severity::error;
  std::string message{};

  bool operator==(const Diagnostic&) const = default;
};

}  // namespace kiln

#endif
