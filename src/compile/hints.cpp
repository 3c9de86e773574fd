#include "compile/hints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "code/demangle.hpp"
#include "compile/diagnostics.hpp"
#include "support/text.hpp"
#include "toolkit/cuda_headers.hpp"
#include "toolkit/nvrtc.hpp"
#include "toolkit/packages.hpp"

namespace kiln::detail {
namespace {

std::string as_host_function(std::string_view function) {
  return fmt::format("{} is a host function; declare it __device__ to call it from a kernel",
                     function);
}

/// Nothing unless a header is not found, and its whole package is missing.
std::string hint_for_header(std::string_view message) {
  if (!contains(message, "open source file \"")) {
    return {};
  }
  take_until(message, '"');
  const std::string_view header = take_until(message, '"');
  const std::string_view part = part_with_header(header, nvrtc().version);
  if (part.empty() ||
      (part == "cccl" && has_header(toolkit_include_paths(), "cuda/std/type_traits") &&
       has_header(toolkit_include_paths(), "cub/version.cuh"))) {
    return {};
  }
  return fmt::format("the toolkit's headers lack {}; {}. `kiln info` shows which were found",
                     part == "cccl" ? "libcu++ or CUB" : header,
                     how_to_install(part, nvrtc().version));
}

std::string hint_for(const Diagnostic& error, const std::vector<std::string>& host_functions) {
  if (std::string hint = hint_for_header(error.message); !hint.empty()) {
    return hint;
  }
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
  if (message.ends_with("was referenced but not defined")) {
    take_until(message, '"');
    const std::string_view function = take_until(message, '"');
    return is_named_among(function, host_functions) ? as_host_function(function) : "";
  }
  if (consume(message, "calling a __host__ function(\"")) {
    return as_host_function(message.substr(0, message.find('"')));
  }
  if (contains(error.message, "required runtime APIs are not declared") ||
      contains(error.message, "requires separate compilation mode")) {
    return "a kernel that launches kernels needs the relocatable option (--rdc), and then a link";
  }
  if (error.message.ends_with("is undefined in device code")) {
    return "a kernel can use a variable that is __device__ or __constant__, or is an argument";
  }
  if (contains(error.file, "/thrust/") || contains(error.file, "/cub/device/")) {
    return "the algorithms of Thrust and of cub/device/ need nvcc; in a kernel, use "
           "CUB's block and warp algorithms, or <algorithm>";
  }
  if (!missing_from_std(error).empty() ||
      (contains(error.message, "incomplete type") && contains(error.message, "\"std::"))) {
    return "if its header is included, this part of the standard library is for the host alone, "
           "and NVRTC lacks it";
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
  for (const Diagnostic& error : errors_in(log)) {
    hints.insert(hint_for(error, host_functions));
  }
  std::string text;
  for (const std::string& hint : hints) {
    text += hint.empty() ? "" : "note: " + hint + "\n";
  }
  return text;
}

}  // namespace kiln::detail
