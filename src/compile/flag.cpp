#include "compile/flag.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"

namespace kiln::detail {
namespace {

struct Spelling {
  Flag::Kind kind;
  std::string_view brief;
  std::string_view full;
  bool needs_value = false;
};

constexpr auto spellings = [] {
  using enum Flag::Kind;
  return std::to_array<Spelling>({
      {target, "arch", "gpu-architecture", true},
      {standard, "std", "std", true},
      {define, "D", "define-macro", true},
      {undefine, "U", "undefine-macro", true},
      {include_path, "I", "include-path", true},
      {system_include_path, "isystem", "system-include", true},
      {pre_include, "include", "pre-include", true},
      {no_source_include, "no-source-include", "no-source-include"},
      {relocatable, "rdc", "relocatable-device-code", true},
      {relocatable, "dc", "device-c"},
      {lto, "dlto", "dlink-time-opt"},
      {line_info, "lineinfo", "generate-line-info"},
      {line_info, "G", "device-debug"},
      {random_seed, "frandom-seed", "frandom-seed", true},
      {default_device, "default-device", "device-as-default-execution-space"},
      {int128, "device-int128", "device-int128"},
      {nvrtc_setting, "no-cache", "no-cache"},
      {nvrtc_setting, "modify-stack-limit", "modify-stack-limit"},
      {nvrtc_setting, "minimal", "minimal"},
      {nvrtc_setting, "device-float128", "device-float128"},
      {nvrtc_setting, "builtin-move-forward", "builtin-move-forward"},
      {nvrtc_setting, "builtin-initializer-list", "builtin-initializer-list"},
  });
}();

/// Removes a known flag's name from the start of `text`, and returns its spelling, or else null.
const Spelling* take_spelling(std::string_view& text) {
  if (!consume(text, "--") && !consume(text, "-")) {
    return nullptr;
  }
  const std::string_view name{
      text.begin(), std::ranges::find_if(text, [](char c) { return c == '=' || c == ' '; })};
  for (const Spelling& spelling : spellings) {
    if (name == spelling.brief || name == spelling.full) {
      text.remove_prefix(name.size());
      return &spelling;
    }
    if (spelling.brief.size() == 1 && spelling.needs_value && consume(text, spelling.brief)) {
      return &spelling;
    }
  }
  return nullptr;
}

Flag flag_of(std::string_view text, const Spelling* spelling, std::string_view rest) {
  using enum Flag::Kind;
  if (spelling == nullptr) {
    return {contains(text, "-pch") ? precompiled_header : other, {}, std::string{text}};
  }
  consume(rest, "=");
  const bool is_off = spelling->kind == relocatable && rest == "false";
  return {is_off ? other : spelling->kind, std::string{trim(rest)}, std::string{text}};
}

}  // namespace

Flag Flag::parse(std::string_view text) {
  std::string_view rest = trim(text);
  const Spelling* const spelling = take_spelling(rest);
  return flag_of(text, spelling, rest);
}

Flags parse_flags(const std::vector<std::string>& texts) {
  Flags flags;
  flags.reserve(texts.size());
  for (auto text = texts.begin(); text != texts.end(); ++text) {
    std::string_view rest = trim(*text);
    const Spelling* const spelling = take_spelling(rest);
    if (spelling != nullptr && spelling->needs_value && rest.empty() && text + 1 != texts.end()) {
      flags.push_back(Flag::parse(fmt::format("--{}={}", spelling->full, *++text)));
    } else {
      flags.push_back(flag_of(*text, spelling, rest));
    }
  }
  return flags;
}

std::vector<std::string> spell(const Flags& flags) {
  std::vector<std::string> texts;
  std::ranges::transform(flags, std::back_inserter(texts), &Flag::text);
  return texts;
}

Flag seed_flag(const Digest& seed) {
  return Flag::parse(fmt::format("-frandom-seed={}", seed.low >> 33));
}

bool has_flag(const Flags& flags, Flag::Kind kind) {
  return std::ranges::find(flags, kind, &Flag::kind) != flags.end();
}

std::vector<std::string> values_of(const Flags& flags, Flag::Kind kind) {
  std::vector<std::string> values;
  for (const Flag& flag : flags) {
    if (flag.kind == kind) {
      values.push_back(flag.value);
    }
  }
  return values;
}

std::string_view macro_of(const Flag& flag) {
  std::string_view value = flag.value;
  return flag.kind == Flag::Kind::define || flag.kind == Flag::Kind::undefine ? take_word(value)
                                                                              : "";
}

bool is_reserved_macro(std::string_view macro) {
  return macro.empty() || macro.starts_with('_') || macro.starts_with("CUDA_") || macro == "NDEBUG";
}

std::string as_directive(const Flag& flag) {
  std::string_view value = flag.value;
  const bool has_value = contains(value, "=");
  const std::string_view name = take_until(value, '=');
  return fmt::format("#define {} {}\n", name, has_value ? value : "1");
}

}  // namespace kiln::detail
