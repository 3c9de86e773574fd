#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stencil/ir/position.hpp"

namespace kiln::detail {

inline constexpr std::size_t max_stencil_size = std::size_t{1} << 20;
inline constexpr std::size_t max_nodes = 20'000;
inline constexpr int max_nesting = 100;
inline constexpr int max_component = 255;
inline constexpr std::size_t max_name_size = 200;

struct Token {
  enum class Kind : std::uint8_t { name, number, symbol, separator, end };

  Kind kind;
  std::string_view text;
  Position position;
};

/// The last token is of `Kind::end`. Throws `StencilError`.
std::vector<Token> tokenize(std::string_view text, std::string_view file);

/// A part of an expression. Its operands come before it in `Syntax::nodes`.
struct Node {
  enum class Kind : std::uint8_t {
    number,
    name,
    neighbour,  ///< As in `u[0,1]`.
    at_points,  ///< As in `u[sources]`.
    at_step,    ///< As in `wavelet[step()]`.
    operation,
    call
  };

  Kind kind;
  Position position;
  std::string text{};  ///< The name, operator or function.
  std::vector<std::size_t> operands{};
  double number = 0;
  std::optional<std::int64_t> whole{};  ///< A number's exact value, if it is whole.
  std::vector<int> offsets{};
  std::optional<int> component{};
  std::string points{};
  Position points_position{};
  bool is_imaginary = false;
  bool is_partial_sum = false;  ///< Whether more terms are added to it.

  /// Whether it is a name, with or without brackets.
  bool is_reference() const { return kind >= Kind::name && kind <= Kind::at_step; }
  bool is_indexed() const { return kind == Kind::neighbour || kind == Kind::at_points; }
};

/// Expressions with commas between them.
struct Expressions {
  std::size_t first_node = 0;
  std::vector<std::size_t> values{};  ///< The last node of each.
};

struct Statement {
  std::vector<Node> targets;
  std::string assignment{};  ///< "=", "+=", "-=", "*=", "/=", "min=" or "max=".
  Expressions right{};
};

struct Function {
  std::string name;
  Position position;
  std::vector<Node> parameters{};
  std::vector<Statement> statements{};
  Expressions result{};
};

/// The syntax tree of a stencil's text. Statements and functions refer to `nodes` by index.
struct Syntax {
  std::vector<Node> nodes;
  std::vector<Statement> statements;
  std::vector<Function> functions;
  std::vector<std::string> warnings;
};

/// The first use with offsets outside a function, or else within one. Null if there is none.
const Node* first_with_offsets(const Syntax& syntax);

/// Throws `StencilError`.
Syntax parse_stencil(std::string_view text, std::string_view file);

}  // namespace kiln::detail
