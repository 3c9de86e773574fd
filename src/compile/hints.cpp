#include "compile/hints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "code/demangle.hpp"
#include "compile/diagnostics.hpp"
#include "compile/source/host_errors.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

std::string as_host_function(std::string_view function) {
  return fmt::format("{} is a host function; declare it __device__ to call it from a kernel",
                     function);
}

std::string hint_for(const Diagnostic& error, const std::vector<std::string>& host_functions) {
  std::string_view message = error.message;
  if (consume(message, "Unresolved extern function '")) {
    const std::string_view function = message.substr(0, message.rfind('\''));
    return is_named_among(function, host_functions)
               ? as_host_function(function)
               : fmt::format(
                     "define {}, or compile with the relocatable option (--rdc) and link it in",
                     function);
  }
  if (consume(message, "identifier \"") &&
      is_named_among(message.substr(0, message.find('"')), host_functions)) {
    return as_host_function(take_word(message));
  }
  if (contains(error.file, "/thrust/") || contains(error.file, "/cub/device/")) {
    return "the algorithms of Thrust and of cub/device/ need a host compiler; in a kernel, use "
           "CUB's block and warp algorithms, or <algorithm>";
  }
  if (contains(error.message, "source file \"cuda/std/") ||
      contains(error.message, "source file \"nv/")) {
    return "the toolkit's headers lack libcu++, as NVIDIA's wheels before 12.3 do; `kiln info` "
           "shows which were found";
  }
  if (lacks_part_of_std(error)) {
    return "if its header is included, this part of the standard library is for the host alone; "
           "put what uses it under #ifndef __CUDACC_RTC__";
  }
  return {};
}

}  // namespace

bool is_named_among(std::string_view function, const std::vector<std::string>& names) {
  const auto parts = split_function(function.substr(0, function.rfind(')') + 1));
  std::string_view name = parts ? parts->name : function;
  if (name.ends_with('>')) {
    name = name.substr(0, name.rfind('<'));
  }
  return std::ranges::count(names, name.substr(name.find_last_of(":~") + 1)) > 0;
}

std::string hints_for(std::string_view log, const std::vector<std::string>& host_functions) {
  std::set<std::string> hints;
  for (const Diagnostic& diagnostic : parse_diagnostics(log)) {
    hints.insert(diagnostic.severity == Severity::error ? hint_for(diagnostic, host_functions)
                                                        : "");
  }
  std::string text;
  for (const std::string& hint : hints) {
    text += hint.empty() ? "" : "note: " + hint + "\n";
  }
  return text;
}

}  // namespace kiln::detail
