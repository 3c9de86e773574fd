// The forms, of which the first comes from the C++ front end:
//
//     heat.cu(3): warning #177-D: variable "a" was declared but never referenced
//     ptxas heat.ptx, line 12; error   : Unknown symbol 'x'
//     ptxas fatal   : Unresolved extern function 'f'
//     error   : Undefined reference to 'f' in 'heat.cu'
//     heat.cu:3:10: fatal error: x.h: No such file or directory
//     nvrtc: error: unrecognized option --nope found

#include "compile/diagnostics.hpp"

#include <fmt/core.h>

#include <array>
#include <optional>
#include <utility>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr auto npos = std::string_view::npos;

constexpr auto labels = std::to_array<std::pair<std::string_view, Severity>>({
    {"error", Severity::error},
    {"Error", Severity::error},
    {"ERROR", Severity::error},
    {"fatal error", Severity::error},
    {"fatal", Severity::error},
    {"catastrophic error", Severity::error},
    {"Catastrophic error", Severity::error},
    {"internal error", Severity::error},
    {"Command-line error", Severity::error},
    {"warning", Severity::warning},
    {"Warning", Severity::warning},
    {"note", Severity::note},
    {"remark", Severity::note},
});

/// Reads "<label> [#number]: <message>".
std::optional<Diagnostic> parse_message(std::string_view text) {
  for (const auto& [label, severity] : labels) {
    std::string_view rest = text;
    if (!consume(rest, label) || !contains(rest, ":")) {
      continue;
    }
    const std::string_view code = trim(take_until(rest, ':'));
    if (code.empty() || code.starts_with('#') || (label == "ERROR" && !contains(code, " "))) {
      return Diagnostic{.severity = severity, .message = std::string{trim(rest)}};
    }
  }
  return std::nullopt;
}

/// Reads "<file><open><line><close><message>". A file's name may itself hold `open` or `close`.
std::optional<Diagnostic> parse_placed(std::string_view text, std::string_view open,
                                       std::string_view close) {
  for (std::size_t end = text.find(close); end != npos; end = text.find(close, end + 1)) {
    const std::size_t start = text.substr(0, end).rfind(open);
    if (start == npos) {
      continue;
    }
    const auto line = parse_integer<int>(text.substr(0, end).substr(start + open.size()));
    auto diagnostic = line ? parse_message(text.substr(end + close.size())) : std::nullopt;
    if (line && diagnostic) {
      diagnostic->file = text.substr(0, start);
      diagnostic->line = *line;
      return diagnostic;
    }
  }
  return std::nullopt;
}

/// Reads "<file>:<line>[:<column>]: <message>".
std::optional<Diagnostic> parse_host_compilers(std::string_view text) {
  auto diagnostic = parse_placed(text, ":", ": ");
  const std::size_t colon = diagnostic ? diagnostic->file.rfind(':') : npos;
  if (diagnostic && colon != npos) {
    if (const auto line = parse_integer<int>(diagnostic->file.substr(colon + 1))) {
      diagnostic->line = *line;
      diagnostic->file.resize(colon);
    }
  }
  return diagnostic;
}

std::optional<Diagnostic> parse_line(std::string_view line) {
  // Indented lines quote the source, but for the notes that follow an error.
  if (line.starts_with(' ') && !contains(line, "): note #")) {
    return std::nullopt;
  }
  line = trim(line);
  const bool from_tool =
      consume(line, "ptxas ") || consume(line, "nvrtc: ") || consume(line, "nvcc ");
  consume(line, "At end of source: ");
  if (auto diagnostic = parse_message(line)) {
    return diagnostic;
  }
  if (from_tool) {
    return parse_placed(line, ", line ", "; ");
  }
  auto diagnostic = parse_placed(line, "(", "): ");
  return diagnostic ? diagnostic : parse_host_compilers(line);
}

}  // namespace

std::vector<Diagnostic> parse_diagnostics(std::string_view log) {
  std::vector<Diagnostic> diagnostics;
  while (!log.empty()) {
    if (auto diagnostic = parse_line(take_until(log, '\n'))) {
      diagnostics.push_back(std::move(*diagnostic));
    }
  }
  return diagnostics;
}

std::vector<Diagnostic> errors_in(std::string_view log) {
  std::vector<Diagnostic> errors = parse_diagnostics(log);
  std::erase_if(errors, [](const Diagnostic& each) { return each.severity != Severity::error; });
  return errors;
}

std::string to_log(const Diagnostic& diagnostic) {
  return fmt::format(
      "{}{}: {}\n\n",
      diagnostic.file.empty() ? "" : fmt::format("{}({}): ", diagnostic.file, diagnostic.line),
      to_string(diagnostic.severity), diagnostic.message);
}

bool is_failed_assertion(const Diagnostic& error) {
  return error.message.starts_with("static assertion failed") && !contains(error.message, "NVRTC");
}

bool lacks_a_name(const Diagnostic& error) {
  return contains(error.message, "is undefined") || contains(error.message, "has no ") ||
         contains(error.message, "class or namespace name") ||
         contains(error.message, "must be a namespace name") ||
         contains(error.message, "not a template") || contains(error.message, "incomplete type");
}

bool is_from_ptxas(const Diagnostic& error, const std::string& log) {
  return contains("\n" + log, "\nptxas ") &&
         (error.file.empty() || error.file.ends_with("ptx") || contains(error.file, "ptx input"));
}

std::string_view missing_from_std(const Diagnostic& error) {
  std::string_view message = error.message;
  return consume(message, "namespace \"std\" has no member \"") ? take_word(message) : "";
}

std::string_view take_message(std::string_view& log) {
  const std::string_view message = log.substr(0, std::min(log.size(), log.find("\n\n")) + 2);
  log.remove_prefix(message.size());
  return message;
}

std::string without_messages(std::string_view log,
                             const std::function<bool(std::string_view)>& is_unwanted) {
  std::string kept;
  // A remark on how to silence warnings follows the first, and goes with it.
  for (bool dropping = false; !log.empty();) {
    const std::string_view message = take_message(log);
    dropping = message.starts_with("Remark:") ? dropping : is_unwanted(message);
    kept += dropping ? "" : message;
  }
  return kept;
}

}  // namespace kiln::detail
