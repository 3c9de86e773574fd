#include <algorithm>
#include <unordered_map>

#include "code/readers.hpp"
#include "code/spelling.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// Splits PTX into directives, words, strings and single symbols. An empty token is the end.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_{without_byte_order_mark(text)} {}

  std::string_view next() {
    skip_space_and_comments();
    if (rest_.empty()) {
      return {};
    }
    const std::string_view start = rest_;
    rest_.remove_prefix(1);
    if (start.front() == '"') {
      take_until(rest_, '"');
    } else if (start.front() == '.' || start.front() == '%' || is_word(start.front())) {
      take_word(rest_);
    }
    return start.substr(0, start.size() - rest_.size());
  }

  std::string_view peek() const { return Tokens{*this}.next(); }

 private:
  void skip_space_and_comments() {
    while (!rest_.empty()) {
      if (is_space(rest_.front())) {
        rest_.remove_prefix(1);
      } else if (consume(rest_, "//")) {
        take_until(rest_, '\n');
      } else if (consume(rest_, "/*")) {
        rest_.remove_prefix(std::min(rest_.size(), rest_.find("*/")));
        consume(rest_, "*/");
      } else {
        return;
      }
    }
  }

  std::string_view rest_;
};

/// The type that a directive such as ".f32" names, if it names one.
std::optional<Type> scalar_type(std::string_view directive) {
  const auto bits =
      parse_integer<std::size_t>(directive.substr(std::min<size_t>(2, directive.size())));
  if (!bits) {
    return std::nullopt;
  }
  switch (directive[1]) {
    case 'f': return Type{TypeKind::floating, *bits / 8};
    case 's':
    case 'u': return Type{TypeKind::integer_or_pointer, *bits / 8};
    case 'b': return Type{TypeKind::unknown, *bits / 8};
    default: return std::nullopt;
  }
}

std::vector<Type> read_parameters(Tokens& tokens) {
  std::vector<Type> types;
  if (tokens.peek() != "(") {
    return types;
  }
  for (std::string_view token = tokens.next(); token != ")"; token = tokens.next()) {
    if (token.empty()) {
      fail<FormatError>("it is truncated inside a parameter list");
    }
    if (token == ".param") {
      types.emplace_back();
    } else if (types.empty()) {
      continue;
    } else if (const auto type = token.starts_with('.') ? scalar_type(token) : std::nullopt) {
      types.back() = *type;
    } else if (token == "[") {
      const std::size_t count = parse_integer<std::size_t>(tokens.next()).value_or(0);
      types.back() = {.size = types.back().size * count};
    }
  }
  return types;
}

/// Reads up to a function's body. False if it is only declared.
bool has_body(Tokens& tokens) {
  bool in_pragma = false;
  for (std::string_view token = tokens.peek(); !token.empty() && token != "{";
       token = tokens.peek()) {
    tokens.next();
    if (token == ";" && !in_pragma) {
      return false;
    }
    in_pragma = token == ".pragma" || (in_pragma && token != ";");
  }
  return true;
}

std::string_view read_variable_name(Tokens& tokens) {
  std::string_view token = tokens.next();
  while (!token.empty() && (!is_word(token.front()) || is_digit(token.front()))) {
    token = tokens.next();
  }
  return token;
}

/// Reads "32, 2", to which missing extents add 1.
std::array<std::uint32_t, 3> read_extents(Tokens& tokens) {
  std::array<std::uint32_t, 3> extents{1, 1, 1};
  for (std::uint32_t& extent : extents) {
    extent = parse_integer<std::uint32_t>(tokens.next()).value_or(0);
    if (tokens.peek() != ",") {
      break;
    }
    tokens.next();
  }
  return extents;
}

}  // namespace

DeclaredShapes ptx_shapes(std::string_view text) {
  DeclaredShapes shapes;
  std::string kernel;
  Tokens tokens{text};
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == ".entry") {
      kernel = tokens.next();
    } else if (token == ".reqntid") {
      shapes[kernel].block = read_extents(tokens);
    } else if (token == ".reqnctapercluster") {
      shapes[kernel].cluster = read_extents(tokens);
    } else if (token == ".blocksareclusters") {
      shapes[kernel].grid_counts_clusters = true;
    }
  }
  return shapes;
}

bool looks_like_ptx(std::string_view text) { return Tokens{text}.next() == ".version"; }

std::vector<std::string> ptx_definitions(std::string_view text) {
  std::vector<std::string> names;
  Tokens tokens{text};
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    const std::string_view kind = token == ".visible" ? tokens.next() : "";
    if (kind == ".func" || kind == ".entry") {
      read_parameters(tokens);  // What a function returns.
      const std::string_view name = tokens.next();
      if (has_body(tokens)) {
        names.emplace_back(name);
      }
    } else if (kind == ".global" || kind == ".const") {
      names.emplace_back(read_variable_name(tokens));
    }
  }
  return names;
}

std::vector<std::string> ptx_imports(std::string_view text) {
  std::vector<std::string> names;
  Tokens tokens{text};
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    if (token == ".extern" && tokens.next() == ".func") {
      read_parameters(tokens);
      names.emplace_back(tokens.next());
    }
  }
  return names;
}

std::vector<PtxVariable> ptx_variables(std::string_view text) {
  std::vector<PtxVariable> variables;
  std::unordered_map<std::string_view, std::size_t> indices;
  Tokens tokens{text};
  int depth = 0;
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    depth += static_cast<int>(token == "{" || token == "(") -
             static_cast<int>(token == "}" || token == ")");
    if (token == ".global" && depth == 0) {
      const std::string_view name = read_variable_name(tokens);
      const bool is_array = tokens.next() == "[";  // Always of bytes, unless it holds addresses.
      indices.emplace(name, variables.size());
      variables.push_back({std::string{name},
                           is_array ? parse_integer<std::size_t>(tokens.next()).value_or(0) : 1});
    } else if (const auto used = indices.find(token);
               used != indices.end() && !tokens.peek().starts_with('.')) {  // Not `tex.2d`.
      variables[used->second].is_used = true;
    }
  }
  return variables;
}

std::size_t ptx_state_size(std::string_view text) {
  std::size_t size = 0;
  for (const PtxVariable& variable : ptx_variables(text)) {
    if (variable.is_used && !is_toolkit_constant(variable.name)) {
      size += std::max<std::size_t>(variable.size, 1);
    }
  }
  return size;
}

Contents read_ptx(std::string_view text) {
  Contents contents;
  Tokens tokens{text};
  int depth = 0;
  for (std::string_view token = tokens.next(); !token.empty(); token = tokens.next()) {
    depth += static_cast<int>(token == "{") - static_cast<int>(token == "}");
    if (depth != 0) {
      continue;
    }
    if (token == ".target") {
      contents.arch = tokens.next();
    } else if (token == ".entry") {
      const std::string name{tokens.next()};
      const std::vector<Type> parameters = read_parameters(tokens);
      if (has_body(tokens)) {
        contents.kernels.push_back(describe_kernel(name, parameters));
      }
    } else if (token == ".global" || token == ".const") {
      if (const std::string_view name = read_variable_name(tokens); !name.starts_with('$')) {
        contents.variables.emplace_back(name);
      }
    }
  }
  contents.state_size = contents.variables.empty() ? 0 : ptx_state_size(text);
  return contents;
}

}  // namespace kiln::detail
