#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/error.hpp"

namespace kiln::detail {

inline constexpr std::size_t max_stencil_size = std::size_t{1} << 20;
inline constexpr std::size_t max_nodes = 20'000;
inline constexpr int max_nesting = 100;
inline constexpr int max_reach = 128;
inline constexpr int max_component = 255;
inline constexpr std::size_t max_name_size = 200;

struct Position {
  int line = 1;
  int column = 1;
};

template <class... Arguments>
[[noreturn]] void fail_at(std::string_view file, Position position,
                          fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw StencilError{fmt::format("{}:{}:{}: {}", file, position.line, position.column,
                                 fmt::format(format, std::forward<Arguments>(arguments)...)),
                     position.line, position.column};
}

struct Token {
  enum class Kind : std::uint8_t { name, number, symbol, separator, end };

  Kind kind;
  std::string_view text;
  Position position;
};

/// The last is `Kind::end`.
std::vector<Token> tokenize(std::string_view text, std::string_view file);

/// A part of an expression. Its operands come before it in `Syntax::nodes`.
struct Node {
  enum class Kind : std::uint8_t { number, name, field, operation, call };

  Kind kind;
  Position position;
  std::string text{};  ///< The name, operator or function.
  std::vector<std::size_t> operands{};
  double number = 0;
  std::optional<std::int64_t> whole{};  ///< A number's exact value, if it is whole.
  std::vector<int> offsets{};
  std::optional<int> component{};
};

struct Statement {
  Node target;
  std::string assignment;  ///< "=", "+=", "min=" or "max=".
  std::size_t first_node;
  std::size_t value;  ///< Its last node.
};

struct Syntax {
  std::vector<Node> nodes;
  std::vector<Statement> statements;
};

Syntax parse_stencil(std::string_view text, std::string_view file);

}  // namespace kiln::detail
