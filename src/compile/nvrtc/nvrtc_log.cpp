#include "compile/nvrtc/nvrtc_log.hpp"

#include <fmt/core.h>

#include "compile/diagnostics.hpp"
#include "compile/source/host_code.hpp"
#include "compile/source/stand_ins.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

bool is_pragma_for_the_host(std::string_view message) {
  take_until(message, '\n');
  message = trim(message.substr(std::min(message.size(), message.find("ragma") + 5)));
  while (consume(message, "(") || consume(message, "\"")) {
  }
  return is_among(
      take_word(message),
      "GCC clang STDC omp acc warning region endregion mark comment push_macro pop_macro");
}

bool is_false_warning(std::string_view message, bool lacks_host_code) {
  std::string_view first = message.substr(0, message.find('\n'));
  const std::size_t at = first.find("warning #");
  if (at == std::string_view::npos) {
    return false;
  }
  std::string_view rest = first.substr(at + 9);
  const std::string_view number = take_word(rest);
  // Host code that has been set aside no longer uses or defines what it did.
  const bool is_about_unused = is_among(number, "177 550 821 940 114 826");
  return contains(message, "__kiln_") || contains(first, host_variable_mark) ||
         (number == "47" && contains(first, stand_in_prefix)) ||
         (number == "161" && is_pragma_for_the_host(message)) ||
         (lacks_host_code &&
          (is_about_unused || number == "20044" || contains(message, host_variable_mark)));
}

/// The message ends in lines such as `instantiation of class "std::list<int>" at line 3 of k.cu`,
/// the innermost first.
std::string blame_user_of_class(std::string_view message) {
  std::string_view rest = message.substr(message.find("instantiation of ") + 1);
  take_until(rest, '"');
  const std::string_view name = rest.substr(0, rest.find_first_of("<\""));
  Diagnostic error{.severity = Severity::error,
                   .message = fmt::format("incomplete type \"{}\" is not allowed", name)};
  while (!rest.empty() && (error.file.empty() || origin_of_file(error.file) != Origin::program)) {
    std::string_view line = take_until(rest, '\n');
    line.remove_prefix(std::min(line.size(), line.rfind(" at line ")));
    if (consume(line, " at line ")) {
      error.line = parse_integer<int>(take_word(line)).value_or(0);
      error.file = consume(line, " of ") ? line : error.file;
    }
  }
  return to_log(error);
}

}  // namespace

std::string with_host_classes_blamed(std::string_view log) {
  std::string text;
  while (!log.empty()) {
    const std::string_view message = take_message(log);
    text += contains(message.substr(0, message.find('\n')), "\"NVRTC lacks this class\"")
                ? blame_user_of_class(message)
                : std::string{message};
  }
  return text;
}

std::string users_log(std::string_view log, const CompileRequest& request, bool lacks_host_code) {
  std::string text = without_messages(
      log, [&](std::string_view message) { return is_false_warning(message, lacks_host_code); });
  for (const auto& [name, path] : request.debug_paths) {
    text = replace_all(text, path, name);
  }
  return text;
}

}  // namespace kiln::detail
