#include "compile/nvrtc/expansion.hpp"

#include <algorithm>

#include "compile/signatures/kernel_scan.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

/// Below this many bytes, parsing the text is quicker than loading a precompiled header.
constexpr std::size_t worth_precompiling = 200'000;

/// What follows NVRTC's built-in header, which the next compile will read again.
std::string without_builtins(const std::string& text) {
  const std::size_t builtin = text.rfind("\"__nv_nvrtc_builtin_header.h\"\n");
  std::size_t start = builtin == std::string::npos ? 0 : builtin;
  while ((start = text.find("\n#line ", start)) != std::string::npos) {
    ++start;
    if (text[text.find('\n', start) - 1] == '"') {
      return replace_all(std::string_view{text}.substr(start), "\n#pragma once", "\n");
    }
  }
  return {};
}

/// Where the includes that a program begins with end in its expanded text, or else 0.
std::size_t end_of_includes(std::string_view text, const std::string& name) {
  const ExpandedText tokens{text};
  std::size_t at = 0;
  while (at < tokens.size() && tokens.file_of(at) != name) {
    at = tokens.after(at);
  }
  const std::size_t marker = text.rfind(" " + quoted_file_name(name) + "\n", tokens.offset_of(at));
  const bool is_between_declarations = marker != std::string_view::npos &&
                                       tokens.is(at - 1, ";}") && marker > tokens.offset_of(at - 1);
  return is_between_declarations ? text.rfind('\n', marker) + 1 : 0;
}

}  // namespace

Expansion::Expansion(const CompileRequest& request, const Vocabulary& vocabulary, NvrtcInput input,
                     std::string text, Divergences divergences)
    : request_{request},
      vocabulary_{vocabulary},
      input_{std::move(input)},
      divergences_{std::move(divergences)} {
  auto names = take_name_expressions(text);
  if (!names || names->size() != request.name_expressions.size()) {
    fail("{} ends inside a comment, a string or the arguments of a macro", request.name);
  }
  host_code_ = std::make_unique<HostCode>(without_builtins(text), std::move(*names),
                                          has_flag(request.flags, Flag::Kind::default_device));
  host_uses_ = find_host_uses(*host_code_, vocabulary, divergences_.hidden_launch);
}

Declarations Expansion::kernels() const {
  const ExpandedText& text = host_code_->program().text;
  std::string own;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.origin_of(at) == Origin::program) {
      own.append(text[at]).append(text.touches_next(at) ? "" : " ");
    }
  }
  return scan_preprocessed(own);
}

NvrtcInput Expansion::without_host_code() const { return input_for(host_code_->device_text()); }

NvrtcInput Expansion::with_host_code() const {
  NvrtcInput input = input_for(host_code_->whole_text());
  if (!has_flag(input.flags, Flag::Kind::default_device)) {
    input.flags.push_back(Flag::parse("-default-device"));
  }
  // Only the first error can be trusted, and NVRTC may crash on what follows it.
  input.flags.push_back(Flag::parse("-Xcudafe=--error_limit=1"));
  return input;
}

// No macro may be expanded a second time. Those that NVRTC's built-in header tests stay as flags,
// and are undefined after it.
NvrtcInput Expansion::input_for(const std::string& text) const {
  NvrtcInput input;
  Vocabulary::Names undefined = vocabulary_.undefined();
  for (const Flag& flag : input_.flags) {
    const bool defines = flag.kind == Flag::Kind::define;
    if (defines && is_reserved_macro(macro_of(flag))) {
      undefined.emplace(macro_of(flag));
    } else if (defines || flag.kind == Flag::Kind::pre_include) {
      continue;
    }
    input.flags.push_back(flag);
  }
  std::string head;
  for (const std::string& macro : undefined) {
    if (!macro.empty() && is_word(macro.front()) && !is_among(macro, "__device__ __global__")) {
      head += "#undef " + macro + "\n";
    }
  }

  // As a header that is named for its text, the start can be precompiled like any other.
  const std::size_t end =
      text.size() > worth_precompiling ? end_of_includes(text, request_.name) : 0;
  if (end < worth_precompiling) {
    input.source = head + text;
    return input;
  }
  head.append(text, 0, end);
  const std::string name = fmt::format("{}expanded_{}", stand_in_prefix, hash(head).hex());
  input.source = "#include <" + name + ">\n" + text.substr(end);
  input.headers.emplace(name, std::move(head));
  return input;
}

}  // namespace kiln::detail
