#include "compile/signatures/kernel_scan.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "compile/source/includes.hpp"
#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// Where the scan stands among the braces.
struct Position {
  /// For each open namespace or `extern "C"` block, the namespaces that it opened.
  std::vector<std::vector<std::string>> scopes;
  int body_depth = 0;  ///< Within a function, class or initialiser.
  int parentheses = 0;
  std::vector<std::string_view> declaration;
};

struct Condition {
  Position start;
  bool is_guard = false;
};

/// The namespaces that a brace after `tokens` opens. Nothing if it opens a body.
std::optional<std::vector<std::string>> opened_namespaces(
    std::span<const std::string_view> tokens) {
  if (tokens.size() >= 2 && tokens.back().starts_with('"') && tokens.end()[-2] == "extern") {
    return std::vector<std::string>{};
  }
  const auto keyword = std::ranges::find(tokens, "namespace");
  if (keyword == tokens.end()) {
    return std::nullopt;
  }
  std::vector<std::string> names;
  for (auto token = keyword + 1; token != tokens.end(); ++token) {
    const bool leads = token[-1] == "namespace" || token[-1] == "::" || token[-1] == "inline";
    if (leads && is_word(token->front()) && *token != "inline") {
      names.emplace_back(*token);
    }
  }
  return names.empty() ? std::vector<std::string>{""} : names;
}

/// Whether `#ifndef` or `#if` is followed at once by a `#define` of a macro that it names.
bool is_include_guard(std::string_view directive, Lexer after) {
  const std::string_view next = after.next();
  if (!is_directive(next)) {
    return false;
  }
  Lexer definition = Lexer::within(next);
  return definition.next() == "define" && contains(directive, definition.next()) &&
         (contains(directive, "ifndef") || contains(directive, "!"));
}

class Scanner {
 public:
  using OnInclude = std::function<void(const Include&)>;

  /// `text` must outlive the scanner.
  void scan(std::string_view text, const OnInclude& on_include) {
    Lexer lexer{text};
    for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
      if (is_directive(token)) {
        read_directive(token, lexer, on_include);
      } else if (position_.body_depth > 0) {
        position_.body_depth += static_cast<int>(token == "{") - static_cast<int>(token == "}");
      } else {
        read_token(token);
      }
    }
  }

  std::vector<KernelDeclaration> kernels() && { return std::move(kernels_); }

 private:
  void read_directive(std::string_view directive, const Lexer& after, const OnInclude& on_include) {
    Lexer words = Lexer::within(directive);
    const std::string_view keyword = words.next();
    if (keyword == "include") {
      if (const auto include = parse_header_name(words.rest())) {
        on_include(*include);
      }
    } else if (keyword.starts_with("if")) {
      conditions_.push_back({position_, is_include_guard(directive, after)});
    } else if (keyword.starts_with("el") && !conditions_.empty()) {
      // Each branch may open a brace that is closed once, after the #endif.
      position_ = conditions_.back().start;
      conditions_.back().is_guard = false;
    } else if (keyword == "endif" && !conditions_.empty()) {
      conditions_.pop_back();
    }
  }

  void read_token(std::string_view token) {
    position_.parentheses += static_cast<int>(token == "(") - static_cast<int>(token == ")");
    if (position_.parentheses > 0 || (token != "{" && token != "}" && token != ";")) {
      position_.declaration.push_back(token);
      return;
    }
    if (token == "}") {
      position_.scopes.resize(std::max<std::size_t>(position_.scopes.size(), 1) - 1);
    } else if (auto names =
                   token == "{" ? opened_namespaces(position_.declaration) : std::nullopt) {
      position_.scopes.push_back(std::move(*names));
    } else {
      add_kernel(token == "{");
      position_.body_depth = token == "{" ? 1 : 0;
    }
    position_.declaration.clear();
    position_.parentheses = 0;
  }

  void add_kernel(bool has_body) {
    auto kernel = parse_kernel(position_.declaration, has_body);
    if (!kernel) {
      return;
    }
    auto place = kernel->namespaces.begin();
    for (const std::vector<std::string>& scope : position_.scopes) {
      place = kernel->namespaces.insert(place, scope.begin(), scope.end()) + std::ssize(scope);
    }
    kernel->conditional = !std::ranges::all_of(conditions_, &Condition::is_guard);
    kernels_.push_back(std::move(*kernel));
  }

  Position position_;
  std::vector<Condition> conditions_;
  std::vector<KernelDeclaration> kernels_;
};

void scan_once(const SourceFile& file, Scanner& scanner, std::set<const SourceFile*>& seen) {
  if (seen.insert(&file).second) {
    scanner.scan(file.text, [&](const Include& include) {
      if (const auto link = file.links.find(include); link != file.links.end()) {
        scan_once(*link->second, scanner, seen);
      }
    });
  }
}

}  // namespace

std::vector<KernelDeclaration> scan_program(const SourceTree& tree) {
  Scanner scanner;
  std::set<const SourceFile*> seen;
  for (const SourceFile& file : tree.files()) {
    scan_once(file, scanner, seen);
  }
  return std::move(scanner).kernels();
}

std::vector<KernelDeclaration> scan_preprocessed(std::string_view text) {
  Scanner scanner;
  scanner.scan(text, [](const Include& /*include*/) {});
  return std::move(scanner).kernels();
}

}  // namespace kiln::detail
