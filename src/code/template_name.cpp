#include "kiln/template_name.hpp"

#include <fmt/core.h>

#include <limits>

#include "support/text.hpp"

namespace kiln::detail {

std::string join_template(std::string_view name, std::initializer_list<std::string> arguments) {
  return fmt::format("{}<{}>", name, join(arguments, ", "));
}

std::string integer_literal(long long value) {
  // The least value has no literal: its magnitude overflows before the minus applies.
  return value == std::numeric_limits<long long>::min() ? fmt::format("({} - 1)", value + 1)
                                                        : std::to_string(value);
}

std::string integer_literal(unsigned long long value) { return fmt::format("{}u", value); }

}  // namespace kiln::detail
