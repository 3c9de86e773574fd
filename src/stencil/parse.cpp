#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "stencil/syntax.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// The binary operators of each precedence, loosest first.
constexpr auto levels =
    std::to_array<std::string_view>({" || ", " && ", " == != ", " < <= > >= ", " + - ", " * / % "});

/// From 1 for the loosest binary operator, and 0 for any other token.
std::size_t precedence(const Token& token) {
  for (std::size_t level = 0; token.kind == Token::Kind::symbol && level < levels.size(); ++level) {
    if (contains(levels[level], fmt::format(" {} ", token.text))) {
      return level + 1;
    }
  }
  return 0;
}

class Parser {
 public:
  Parser(std::string_view text, std::string_view file)
      : file_{file}, tokens_{tokenize(text, file)} {}

  Syntax parse() && {
    while (peek().kind != Token::Kind::end) {
      if (peek().kind == Token::Kind::separator) {
        take();
      } else {
        parse_statement();
      }
    }
    return std::move(syntax_);
  }

 private:
  const Token& peek() const { return tokens_[next_]; }
  const Token& take() { return tokens_[peek().kind == Token::Kind::end ? next_ : next_++]; }

  bool accept(std::string_view text) {
    const bool found = peek().text == text;
    next_ += found ? 1 : 0;
    return found;
  }

  [[noreturn]] void expected(std::string_view what, std::string_view hint = "") const {
    const bool at_end = peek().kind == Token::Kind::end ||
                        (peek().kind == Token::Kind::separator && peek().text != ";");
    fail_at(file_, peek().position, "expected {}, but found {}{}", what,
            at_end ? std::string{peek().kind == Token::Kind::end ? "the end of the text"
                                                                 : "the end of the line"}
                   : fmt::format("'{}'", peek().text),
            hint);
  }

  void close(std::string_view bracket, const Token& opening) {
    if (!accept(bracket)) {
      expected(fmt::format("'{}' to close the '{}' at {}:{}", bracket, opening.text,
                           opening.position.line, opening.position.column));
    }
  }

  std::size_t add(Node node) {
    if (syntax_.nodes.size() == max_nodes) {
      fail_at(file_, node.position,
              "the text has more than {} terms and operators, which is the limit", max_nodes);
    }
    syntax_.nodes.push_back(std::move(node));
    return syntax_.nodes.size() - 1;
  }

  std::size_t add_operation(const Token& token, std::vector<std::size_t> operands) {
    return add(
        {Node::Kind::operation, token.position, std::string{token.text}, std::move(operands)});
  }

  void parse_statement() {
    if (peek().kind != Token::Kind::name) {
      expected("a name to assign to",
               peek().kind == Token::Kind::symbol
                   ? "; a statement goes on past a line's end only inside parentheses"
                   : "");
    }
    Statement statement{parse_reference(), "", syntax_.nodes.size(), 0};
    if (peek().text == "min" || peek().text == "max") {
      statement.assignment = take().text;
    }
    if (peek().text != "=" && (peek().text != "+=" || !statement.assignment.empty())) {
      expected("=, +=, min= or max=");
    }
    statement.assignment += take().text;
    statement.value = parse_expression();
    if (peek().kind != Token::Kind::separator && peek().kind != Token::Kind::end) {
      expected("an operator or the end of the statement");
    }
    syntax_.statements.push_back(std::move(statement));
  }

  /// Runs `parse` one level deeper.
  template <class Parse>
  std::size_t nested(Parse parse) {
    if (++depth_ > max_nesting) {
      fail_at(file_, peek().position, "the expression nests more than {} deep, which is the limit",
              max_nesting);
    }
    const std::size_t node = parse();
    --depth_;
    return node;
  }

  std::size_t parse_expression() {
    return nested([&] {
      const std::size_t condition = parse_binary();
      const Token& mark = peek();
      if (!accept("?")) {
        return condition;
      }
      const std::size_t chosen = parse_expression();
      close(":", mark);
      return add_operation(mark, {condition, chosen, parse_expression()});
    });
  }

  /// A loop, since a call for each precedence would overflow a small stack at the deepest nesting.
  std::size_t parse_binary() {
    struct Waiting {
      std::size_t left;
      const Token* token;
    };
    std::vector<Waiting> waiting;
    while (true) {
      std::size_t operand = parse_unary();
      const std::size_t next = precedence(peek());
      while (!waiting.empty() && precedence(*waiting.back().token) >= next) {
        operand = add_operation(*waiting.back().token, {waiting.back().left, operand});
        waiting.pop_back();
      }
      if (next == 0) {
        return operand;
      }
      waiting.push_back({operand, &take()});
    }
  }

  std::size_t parse_unary() {
    const auto operand = [&] { return nested([&] { return parse_unary(); }); };
    const Token& token = peek();
    if (accept("+")) {
      return operand();
    }
    if (accept("-") || accept("!")) {
      return add_operation(token, {operand()});
    }
    const std::size_t base = parse_primary();
    const Token& power = peek();
    return accept("**") ? add_operation(power, {base, operand()}) : base;
  }

  std::size_t parse_primary() {
    const Token& token = peek();
    if (accept("(")) {
      const std::size_t inner = parse_expression();
      close(")", token);
      return inner;
    }
    if (token.kind == Token::Kind::number) {
      return add(parse_number());
    }
    if (token.kind != Token::Kind::name) {
      expected("a number, a name or '('");
    }
    Node node = parse_reference();
    if (const Token& opening = peek(); node.kind == Node::Kind::name && accept("(")) {
      node.kind = Node::Kind::call;
      for (bool more = peek().text != ")"; more; more = accept(",")) {
        node.operands.push_back(parse_expression());
      }
      close(")", opening);
    }
    return add(std::move(node));
  }

  Node parse_number() {
    const Token& token = take();
    std::string_view digits = token.text;
    digits.remove_suffix(digits.ends_with('f') || digits.ends_with('F') ? 1 : 0);
    Node node{Node::Kind::number, token.position};
    const char* const last = std::to_address(digits.end());
    const auto [end, error] = std::from_chars(std::to_address(digits.begin()), last, node.number);
    if (error != std::errc{} || end != last) {
      fail_at(file_, token.position, "{} is {}", token.text,
              end == last ? "beyond the range of a double" : "not a decimal number");
    }
    node.whole = parse_integer<std::int64_t>(digits);
    if (!node.whole && node.number == std::floor(node.number) && node.number <= 0x1p53) {
      node.whole = static_cast<std::int64_t>(node.number);
    }
    return node;
  }

  int parse_whole(std::string_view what, int least, int most) {
    const Position position = peek().position;
    const int sign = accept("-") ? -1 : 1;
    accept("+");
    if (peek().kind != Token::Kind::number || !std::ranges::all_of(peek().text, is_digit)) {
      expected(fmt::format("a whole number as {}", what));
    }
    const std::string_view digits = take().text;
    const int value = sign * parse_integer<int>(digits).value_or(most + 1);
    if (value < least || value > most) {
      fail_at(file_, position, "{} must be from {} to {}, but is {}{}", what, least, most,
              sign < 0 ? "-" : "", digits);
    }
    return value;
  }

  /// A bare name, or a field with its offsets and component.
  Node parse_reference() {
    const Token& name = take();
    Node node{Node::Kind::name, name.position, std::string{name.text}};
    if (const Token& opening = peek(); accept("[")) {
      node.kind = Node::Kind::field;
      do {
        node.offsets.push_back(parse_whole("an offset", -max_reach, max_reach));
      } while (accept(","));
      close("]", opening);
      if (const Token& parenthesis = peek(); accept("(")) {
        node.component = parse_whole("a component", 0, max_component);
        close(")", parenthesis);
      }
    }
    return node;
  }

  std::string_view file_;
  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int depth_ = 0;
  Syntax syntax_;
};

}  // namespace

Syntax parse_stencil(std::string_view text, std::string_view file) {
  return Parser{text, file}.parse();
}

}  // namespace kiln::detail
