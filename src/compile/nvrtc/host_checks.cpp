#include "compile/nvrtc/host_checks.hpp"

#include <fmt/core.h>

#include "code/demangle.hpp"
#include "code/readers.hpp"
#include "compile/diagnostics.hpp"
#include "compile/hints.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::size_t large_array = 4096;

/// As in "lib::gain". Symbols of internal linkage have made-up scopes.
std::string qualified_name(const std::string& symbol) {
  const std::string whole = demangle(symbol).value_or(symbol);
  std::string name;
  for (std::string_view rest = whole; !rest.empty(); consume(rest, ":")) {
    const std::string_view part = take_until(rest, ':');
    if (!part.starts_with("_INTERNAL") && !part.starts_with("(anon") &&
        !part.starts_with("_GLOBAL__N")) {
      name.append(name.empty() ? "" : "::").append(part);
    }
  }
  return name;
}

Diagnostic use_of_variable(Diagnostic place, std::string_view name) {
  place.severity = Severity::error;
  place.message = fmt::format(
      "a host variable \"{}\" is used in device code; declare it __device__ or __constant__, or "
      "pass it as an argument",
      name);
  return place;
}

}  // namespace

bool may_use_host_code(const HostCode& code) {
  return !code.functions().empty() || !code.variables().empty();
}

std::vector<Diagnostic> find_uses_of_host_code(const HostCode& code, std::string_view log,
                                               std::string_view ptx) {
  std::vector<Diagnostic> errors;
  // The optimiser may take a constant for zero, and leave no trace in the PTX.
  for (const Diagnostic& warning : parse_diagnostics(log)) {
    std::string_view rest = warning.message;
    take_until(rest, '"');
    const std::string_view name = take_until(rest, '"');
    if (contains(rest, host_variable_mark) &&
        code.evaluates(warning, name.substr(name.rfind(':') + 1))) {
      errors.push_back(use_of_variable(warning, name));
    }
  }
  const std::set<std::string> variables =
      errors.empty() ? code.variables() : std::set<std::string>{};
  for (const PtxVariable& variable : ptx_variables(variables.empty() ? "" : ptx)) {
    if (const std::string name = qualified_name(variable.name);
        variable.is_used && variables.contains(name)) {
      errors.push_back(use_of_variable({}, name));
    }
  }
  const std::vector<std::string> functions = code.functions();
  for (const std::string& symbol : ptx_imports(ptx)) {
    const std::string function =
        replace_all(demangle(symbol).value_or(symbol), host_call_prefix, "");
    if (is_named_among(function, functions)) {
      errors.push_back({.severity = Severity::error,
                        .message = fmt::format("Unresolved extern function '{}'", function)});
    }
  }
  return errors;
}

void unlist_host_variables(const HostCode& code, Contents& contents) {
  const std::set<std::string> variables = code.variables();
  std::erase_if(contents.variables, [&](const std::string& symbol) {
    return variables.contains(qualified_name(symbol));
  });
}

std::map<std::string, std::size_t> unused_arrays(std::string_view ptx) {
  std::map<std::string, std::size_t> sizes;
  for (const PtxVariable& variable : ptx_variables(ptx)) {
    if (variable.size >= large_array && !variable.is_used) {
      sizes.emplace(qualified_name(variable.name), variable.size);
    }
  }
  return sizes;
}

}  // namespace kiln::detail
