#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "stencil/front/syntax.hpp"
#include "stencil/ir/program.hpp"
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

bool is_assignment(const Token& token) { return is_among(token.text, "= += -= *= /="); }

bool is_comparison(const Token& token) { return is_among(token.text, "== != < <= > >="); }

class Parser {
 public:
  Parser(std::string_view text, std::string_view file)
      : file_{file}, tokens_{tokenize(text, file)} {}

  Syntax parse() && {
    for (skip_separators(); peek().kind != Token::Kind::end; skip_separators()) {
      if (is_at_function()) {
        syntax_.functions.push_back(parse_function());
      } else {
        syntax_.statements.push_back(parse_statement());
      }
      end_statement();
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

  /// A hint for the error at a token that cannot begin a statement.
  std::string_view hint_for_start() const {
    if (precedence(peek()) > 0 || is_among(peek().text, "? : **")) {
      return "; a statement goes on past a line that ends in an operator";
    }
    return peek().text == "(" ? "; several names take no parentheses" : "";
  }

  void skip_separators() {
    while (peek().kind == Token::Kind::separator) {
      take();
    }
  }

  void end_statement() const {
    if (peek().kind != Token::Kind::separator && peek().kind != Token::Kind::end) {
      expected("an operator or the end of the statement");
    }
  }

  bool is_at_function() const {
    return peek().kind == Token::Kind::name && tokens_[next_ + 1].text == "(";
  }

  /// Whether what comes next assigns, and is not a function's value.
  bool is_at_statement() const {
    return is_assignment(
        *std::ranges::find_if(std::span{tokens_}.subspan(next_), [](const Token& token) {
          return token.kind == Token::Kind::separator || token.kind == Token::Kind::end ||
                 token.text == "}" || is_assignment(token);
        }));
  }

  Function parse_function() {
    const Token& name = take();
    Function function{std::string{name.text}, name.position};
    const Token& opening = take();
    for (bool more = peek().text != ")"; more; more = accept(",")) {
      if (peek().kind != Token::Kind::name) {
        expected("the name of a parameter", "; a field has its offsets in square brackets");
      }
      const Token& parameter = take();
      function.parameters.push_back(
          {Node::Kind::name, parameter.position, std::string{parameter.text}});
    }
    close(")", opening);
    if (!accept("=")) {
      expected(fmt::format("'=' to define the function {}", name.text));
    }
    if (const Token& brace = peek(); accept("{")) {
      parse_body(function);
      close("}", brace);
    } else {
      function.result = parse_expressions();
    }
    return function;
  }

  void parse_body(Function& function) {
    for (skip_separators(); is_at_statement(); skip_separators()) {
      if (is_at_function()) {
        fail_at(file_, peek().position,
                "{} cannot be defined inside {}; is a '}}' missing before it?", peek().text,
                function.name);
      }
      function.statements.push_back(parse_statement());
      if (peek().text != "}") {
        end_statement();
      }
    }
    if (peek().text == "}" || peek().kind == Token::Kind::end) {
      expected(fmt::format("the value of {}, which ends its body", function.name));
    }
    const Token& start = peek();
    if (start.text == "return" && tokens_[next_ + 1].kind != Token::Kind::symbol) {
      fail_at(file_, start.position, "there is no return; a body ends with its value");
    }
    function.result = parse_expressions();
    skip_separators();
    if (peek().text != "}" && (start.text == "-" || start.text == "+")) {
      fail_at(file_, start.position,
              "this would be the value of {}, but more follows; a statement goes on past a line "
              "that ends in an operator",
              function.name);
    }
  }

  Statement parse_statement() {
    Statement statement;
    do {
      if (peek().kind != Token::Kind::name) {
        expected("a name to assign to", hint_for_start());
      }
      statement.targets.push_back(parse_reference());
    } while (accept(","));
    if (peek().text == "min" || peek().text == "max") {
      statement.assignment = take().text;
    }
    if (statement.assignment.empty() ? !is_assignment(peek()) : peek().text != "=") {
      expected("=, +=, -=, *=, /=, min= or max=",
               statement.targets[0].text == "def"
                   ? "; a function is defined as name(a, b) = expression"
                   : "");
    }
    statement.assignment += take().text;
    statement.right = parse_expressions();
    return statement;
  }

  Expressions parse_expressions() {
    Expressions expressions{syntax_.nodes.size()};
    do {
      expressions.values.push_back(parse_expression());
    } while (accept(","));
    return expressions;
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

  /// Parses binary operators with a stack of its own, since a call for each precedence would
  /// overflow a small stack at the deepest nesting.
  std::size_t parse_binary() {
    struct PendingOperator {
      std::size_t left;
      const Token* token;
    };
    std::vector<PendingOperator> pending;
    while (true) {
      std::size_t operand = parse_unary();
      const std::size_t next = precedence(peek());
      while (!pending.empty() && precedence(*pending.back().token) >= next) {
        const auto [left, token] = pending.back();
        pending.pop_back();
        if (precedence(*token) == next && is_comparison(*token)) {
          warn_of_chain(*token, peek());
        }
        syntax_.nodes[left].is_partial_sum = token->text == "+" || token->text == "-";
        operand = add_operation(*token, {left, operand});
      }
      if (next == 0) {
        return operand;
      }
      pending.push_back({operand, &take()});
    }
  }

  void warn_of_chain(const Token& first, const Token& second) {
    syntax_.warnings.push_back(
        fmt::format("{0}:{1}:{2}: a {3} b {4} c means (a {3} b) {4} c, as in C; to test both, "
                    "write a {3} b && b {4} c",
                    file_, second.position.line, second.position.column, first.text, second.text));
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
    if (peek().text == "[") {
      fail_at(file_, peek().position,
              "only a name takes offsets; assign this to a temporary first");
    }
    const Token& power = peek();
    return accept("**") ? add_operation(power, {base, operand()}) : base;
  }

  std::size_t parse_primary() {
    const Token& token = peek();
    if (accept("(")) {
      const std::size_t inner = parse_expression();
      if (peek().text == ",") {
        expected("')'", "; several values take no parentheses");
      }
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
    const char suffix = static_cast<char>(digits.back() | 0x20);
    digits.remove_suffix(suffix == 'f' || suffix == 'j' ? 1 : 0);
    Node node{Node::Kind::number, token.position};
    node.is_imaginary = suffix == 'j';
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

  /// What stands in a name's square brackets.
  void parse_subscript(Node& node) {
    if (peek().text == "step" && tokens_[next_ + 1].text == "(") {
      next_ += 2;
      node.kind = Node::Kind::at_step;
      if (!accept(")") || peek().text != "]") {
        expected("[step()]", "; a series is indexed by nothing else, so bind a slice of its array");
      }
    } else if (peek().kind == Token::Kind::name && tokens_[next_ + 1].text == "]") {
      node.kind = Node::Kind::at_points;
      node.points_position = peek().position;
      node.points = take().text;
    } else {
      node.kind = Node::Kind::neighbour;
      do {
        node.offsets.push_back(parse_whole("an offset", -ir::max_reach, ir::max_reach));
      } while (accept(","));
    }
  }

  /// A bare name, or one with its subscript and component.
  Node parse_reference() {
    const Token& name = take();
    Node node{Node::Kind::name, name.position, std::string{name.text}};
    if (const Token& opening = peek(); accept("[")) {
      parse_subscript(node);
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

const Node* first_with_offsets(const Syntax& syntax) {
  for (const Statement& statement : syntax.statements) {
    const auto nodes = std::span{syntax.nodes}.subspan(
        statement.right.first_node, statement.right.values.back() + 1 - statement.right.first_node);
    for (const std::span<const Node> list : {std::span{statement.targets}, nodes}) {
      if (const auto found = std::ranges::find(list, Node::Kind::neighbour, &Node::kind);
          found != list.end()) {
        return &*found;
      }
    }
  }
  const auto found = std::ranges::find(syntax.nodes, Node::Kind::neighbour, &Node::kind);
  return found != syntax.nodes.end() ? &*found : nullptr;
}

Syntax parse_stencil(std::string_view text, std::string_view file) {
  return Parser{text, file}.parse();
}

}  // namespace kiln::detail
