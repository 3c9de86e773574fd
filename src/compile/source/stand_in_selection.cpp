#include "compile/source/stand_in_selection.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compile/diagnostics.hpp"
#include "compile/source/lexer.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// The runtime's functions that kernels can call.
constexpr std::string_view device_runtime_names =
    "cudaGridDependencySynchronize cudaTriggerProgrammaticLaunchCompletion cudaGraphLaunch "
    "cudaGraphSetConditional cudaGetCurrentGraphExec";

bool is_of_cstdint(std::string_view word) {
  const bool is_type = (consume(word, "int") || consume(word, "uint")) && word.ends_with("_t");
  const bool is_macro =
      (consume(word, "INT") || consume(word, "UINT")) && !word.empty() && is_digit(word.front());
  return is_type || is_macro || word == "SIZE_MAX";
}

/// Whether CUB, Thrust or a header that they include defines the macro `word`.
bool is_macro_of_cccl(std::string_view word) {
  return word.starts_with("CUB_") || word.starts_with("THRUST_") || contains(word, "CCCL_") ||
         word.ends_with("_TYPES_EXIST__");
}

std::string_view undefined_name(const Diagnostic& error) {
  std::string_view message = error.message;
  const bool is_named = (consume(message, "identifier \"") && message.ends_with("is undefined")) ||
                        consume(message, "the global scope has no \"");
  return is_named ? take_word(message) : "";
}

bool may_be_used_bare(const ExpandedText& text, std::size_t at) {
  const bool is_used = text.is(at + 1, "(") || (text.is(at + 1, "<") && text.touches_next(at));
  // CUDA's own `min` and `max` are better matches than any template.
  return is_used && !text.is(at - 1, ".") && text[at - 1] != "::" && !is_among(text[at], "min max");
}

}  // namespace

std::string StandInSelection::prelude() const {
  std::string text = vocabulary_.needs("pow") ? StandIn{"power"}.inclusion() : "";
  for (const StandIn& header : declaring_stand_ins()) {
    text += is_in_prelude(header) ? header.inclusion() : "";
  }
  const auto needs_any = [&](auto is_wanted) {
    return std::ranges::any_of(vocabulary_.words(), [&](const std::string& word) {
      return is_wanted(word) && vocabulary_.needs(word);
    });
  };
  if (includes_cpp_header() && needs_any(is_of_cstdint)) {
    text += StandIn{"cstdint"}.inclusion();
  }
  if (missing_.contains("device_runtime") ||
      needs_any([](std::string_view word) { return is_among(word, device_runtime_names); })) {
    text += StandIn{"device_runtime"}.inclusion();
  }
  if (missing_.contains("libcudacxx_maths")) {
    text += "#include <cuda/std/cmath>\n#include <cuda/std/cstdlib>\n";
  }
  for (const std::string& name : withdrawn_) {
    const auto is_type = [&](const StandIn& header) { return header.types.contains(name); };
    if (std::ranges::any_of(declaring_stand_ins(), is_type)) {
      text.insert(0, fmt::format("#define {0} __withdrawn_{0}\n", name));
    }
    text += fmt::format(fmt::runtime(kept_as_constants_.contains(name)
                                         ? "constexpr auto __kiln_{0} = {0};\n#undef {0}\n"
                                           "constexpr auto {0} = __kiln_{0};\n"
                                         : "#undef {0}\n"),
                        name);
  }
  return platform_macros() + text;
}

std::string StandInSelection::platform_macros() const {
#ifdef __aarch64__
  const std::string_view host = "#define __aarch64__ 1\n#define __CHAR_UNSIGNED__ 1\n";
#else
  const std::string_view host =
      "#define __x86_64__ 1\n#define __x86_64 1\n#define __amd64__ 1\n#define __amd64 1\n";
#endif
  std::string text;
  for (std::string_view lines : {platform_definitions(), host}) {
    while (!lines.empty()) {
      const std::string_view line = take_until(lines, '\n');
      std::string_view rest = line;
      const std::string_view macro = consume(rest, "#define ") ? take_word(rest) : "";
      std::string_view mentioned = macro;
      consume(mentioned, "__KILN");
      if (vocabulary_.needs(mentioned)) {
        text += fmt::format("#ifndef {0}\n{1}\n#elif !defined({2})\n#define {2} {0}\n#endif\n",
                            mentioned, line, macro);
      }
    }
  }
  return text;
}

bool StandInSelection::is_enabled(const StandIn& header) const {
  return !is_deferring_ || !header.is_costly || enabled_.contains(header.name);
}

bool StandInSelection::is_in_prelude(const StandIn& header) const {
  if (missing_.contains(header.name)) {
    return true;
  }
  return header.is_implicit && is_enabled(header) && is_mentioned(header);
}

bool StandInSelection::is_mentioned(const StandIn& header) const {
  const auto needs = [&](std::string_view name) { return vocabulary_.needs(name); };
  const auto declares = [&](std::string_view name) { return header.declares_in_std(name); };
  // Names such as `min` and `count` are too common to pay for <algorithm>.
  const bool bare = vocabulary_.uses_namespace_std() && header.name != "algorithm";
  return std::ranges::any_of(header.macros, needs) || std::ranges::any_of(header.types, needs) ||
         (!vocabulary_.opens_namespace_std() &&
          std::ranges::any_of(vocabulary_.from_std(), declares)) ||
         (bare && std::ranges::any_of(header.in_std, needs));
}

bool StandInSelection::includes_cpp_header() const {
  return std::ranges::any_of(vocabulary_.includes(), [](std::string_view name) {
    return is_cpp_header(name) || is_thrust_algorithm_header(name) || name == "cub/cub.cuh";
  });
}

Headers StandInSelection::deferred_headers() const {
  Headers headers;
  if (!is_deferring_) {
    return headers;
  }
  const std::string empty = stand_ins().at("vector");
  const bool tests_cccl = std::ranges::any_of(vocabulary_.tested(), is_macro_of_cccl);
  const bool needs_cub = enables_all_ || tests_cccl || enabled_.contains("cub");
  for (const std::string& name : vocabulary_.includes()) {
    const auto header = std::ranges::find(declaring_stand_ins(), name, &StandIn::name);
    if (name == "cub/cub.cuh" || name.starts_with("cub/device/")) {
      headers.emplace(name, needs_cub ? stand_ins().at("cub/cub.cuh") : empty);
    } else if (is_thrust_algorithm_header(name) && !enables_all_) {
      headers.emplace(name, empty + (tests_cccl ? "#include <thrust/version.h>\n" : ""));
    } else if (header != declaring_stand_ins().end() && !is_enabled(*header) && !enables_all_) {
      headers.emplace(name, empty);
    }
  }
  return headers;
}

void StandInSelection::add_stand_ins(Headers& headers) const {
  headers.merge(deferred_headers());
  headers.insert(stand_ins().begin(), stand_ins().end());
}

bool StandInSelection::needs_int128() const {
  return vocabulary_.needs("__int128") || vocabulary_.needs("__int128_t") ||
         vocabulary_.needs("__uint128_t") || vocabulary_.needs("__SIZEOF_INT128__");
}

std::vector<std::string> StandInSelection::tested_macros() const {
  const std::string platform = platform_macros();
  std::vector<std::string> macros;
  for (const std::string& word : vocabulary_.tested()) {
    const auto defines = [&](const StandIn& header) {
      return header.is_implicit && header.macros.contains(word);
    };
    if (word == "__has_include" || contains(platform, "#ifndef " + word + "\n") ||
        std::ranges::any_of(declaring_stand_ins(), defines)) {
      macros.push_back(word);
    }
  }
  return macros;
}

bool StandInSelection::enable_for(const ExpandedText& text,
                                  const std::vector<std::size_t>& tokens) {
  std::set<std::string_view> names;
  const std::pair before{prelude(), deferred_headers()};
  for (const std::size_t at : tokens) {
    const bool is_qualified =
        text[at - 1] == "::" && text[at - 2] == "std" && text[at - 4] != "cuda";
    if (is_qualified || (vocabulary_.uses_namespace_std() && may_be_used_bare(text, at))) {
      names.insert(text[at]);
    } else if (text[at] == "cub") {
      enabled_.insert("cub");
    }
  }
  for (const StandIn& header : declaring_stand_ins()) {
    if (std::ranges::any_of(names, [&](auto name) { return header.declares_in_std(name); })) {
      enabled_.insert(header.name);
    }
  }
  return before != std::pair{prelude(), deferred_headers()};
}

bool StandInSelection::enable_all() {
  const Headers before = deferred_headers();
  enables_all_ = true;
  return before != deferred_headers();
}

bool StandInSelection::add_missing(const std::vector<Diagnostic>& errors) {
  const std::string before = prelude();
  const bool may_have_any = includes_cpp_header();
  for (const Diagnostic& error : errors) {
    const std::string_view global = undefined_name(error);
    const std::string_view in_std = missing_from_std(error);
    const auto has_it = [&](const StandIn& header) {
      return (header.is_implicit || may_have_any) &&
             (header.macros.contains(global) || header.types.contains(global) ||
              header.declares_in_std(in_std) ||
              (vocabulary_.uses_namespace_std() && header.declares_in_std(global)));
    };
    const auto header = std::ranges::find_if(declaring_stand_ins(), has_it);
    if (header != declaring_stand_ins().end() && header->macros.contains(global) &&
        withdrawn_.contains(global)) {
      kept_as_constants_.emplace(global);
    } else if (header != declaring_stand_ins().end()) {
      missing_.insert(header->name);
    } else if (error.message.starts_with("namespace \"cuda::std\" has no member")) {
      missing_.insert("libcudacxx_maths");  // Under nvcc, much of libcu++ brings that in.
    } else if (error.message.starts_with("incomplete type \"cuda::std::") &&
               contains(error.message, "::tuple<")) {
      missing_.insert("tuple");
    } else if (global.starts_with("cuda")) {
      missing_.insert("device_runtime");
    } else if (error.message.starts_with("more than one instance of overloaded function") &&
               !contains(error.message, "pow\"")) {
      missing_.insert("cmath");  // No name shows a call with integer or mixed arguments.
    }
  }
  return prelude() != before;
}

bool StandInSelection::withdraw_declared(std::string_view line) {
  const std::size_t before = withdrawn_.size();
  std::string_view previous = ",";
  // A program that is not adapted to NVRTC gets what it includes, and may clash with that.
  const bool asks_for_cstdint =
      (vocabulary_.includes().contains("stdint.h") || vocabulary_.includes().contains("cstdint")) &&
      !vocabulary_.words().contains("__CUDACC_RTC__");
  for (const std::string_view word : tokens_of(line)) {
    const auto supplies = [&](const StandIn& header) {
      return (header.macros.contains(word) || header.types.contains(word)) && is_in_prelude(header);
    };
    if ((is_word(previous.front()) || is_among(previous, "{ ,")) &&
        !vocabulary_.tested().contains(word) && !(asks_for_cstdint && is_of_cstdint(word)) &&
        std::ranges::any_of(declaring_stand_ins(), supplies)) {
      withdrawn_.emplace(word);
    }
    previous = word;
  }
  return withdrawn_.size() > before;
}

}  // namespace kiln::detail
