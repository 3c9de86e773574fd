// A header on disk cannot be edited, and one in memory is found only by the exact name that an
// include gives. So once any needs an edit, all the program's headers go to NVRTC as copies under
// their absolute names, and its includes are rewritten to those.

#include "compile/source/translation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "compile/diagnostics.hpp"
#include "compile/source/host_errors.hpp"
#include "compile/source/lexer.hpp"
#include "compile/source/stand_ins.hpp"
#include "kiln/error.hpp"
#include "support/file.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

constexpr std::string_view prelude_name = "__kiln/prelude";

/// NVRTC takes other alphabets in names only as universal character names.
std::string with_universal_names(std::string_view word) {
  std::string text;
  while (!word.empty()) {
    const auto lead = static_cast<unsigned char>(word.front());
    const auto size = static_cast<std::size_t>(std::max(std::countl_one(lead), 1));
    unsigned code = lead & (0x7fU >> size);
    for (const char c : word.substr(1, size - 1)) {
      code = (code << 6) | (static_cast<unsigned char>(c) & 0x3fU);
    }
    const bool encoded = size > 1 && size <= std::min<std::size_t>(4, word.size());
    text += encoded ? fmt::format("\\U{:08x}", code) : std::string{word.front()};
    word.remove_prefix(encoded ? size : 1);
  }
  return text;
}

/// `text` with the changes made that `for_each_change` reports, in order.
template <class ForEach>
std::string rewrite(std::string_view text, ForEach for_each_change) {
  std::string result;
  auto done = text.begin();
  for_each_change([&](std::string_view part, std::string_view replacement) {
    result.append(done, part.begin()).append(replacement);
    done = part.end();
  });
  return result.append(done, text.end());
}

// In text from memory NVRTC takes the byte 0xff, a letter of Latin-1, for the end.
std::string with_words_respelled(std::string_view text) {
  const std::string respelled = rewrite(text, [&](auto change) {
    for_each_token(text, [&](std::string_view token) {
      if (is_renamed_macro(token)) {
        change(token, fmt::format("__KILN{}", token));
      } else if ((token.front() == '"' || token.front() == '\'') && contains(token, "\xff")) {
        change(token, replace_all(token, "\xff", "\\377"));
      } else if (is_word(token.front()) && !token.ends_with('"') &&
                 std::ranges::any_of(token, [](unsigned char c) { return c >= 0x80; })) {
        change(token, with_universal_names(token));
      }
    });
  });
  return replace_all(respelled, "\xff", "?");
}

/// Where in `text` a message points, if the line that it quotes is the one that it names.
std::optional<std::size_t> locate(std::string_view text, const Message& message) {
  std::string_view rest = text;
  for (int line = 1; line < message.diagnostic.line; ++line) {
    take_until(rest, '\n');
  }
  const std::size_t start =
      rest.starts_with(message.quoted) ? text.size() - rest.size() : text.find(message.quoted);
  const bool found = message.column < message.quoted.size() && start != std::string_view::npos;
  return found ? std::optional{start + message.column} : std::nullopt;
}

[[noreturn]] void fail_for_host_variables(const CompileRequest& request, std::string_view log) {
  std::string errors;
  for (const Diagnostic& diagnostic : parse_diagnostics(log)) {
    if (uses_host_variable(diagnostic)) {
      errors += fmt::format(
          "{}({}): error: {}; declare it __device__ or __constant__, or pass it as an argument\n",
          diagnostic.file, diagnostic.line, diagnostic.message);
    }
  }
  throw CompileError{"cannot compile " + request.name, errors, request.flags,
                     parse_diagnostics(errors)};
}

}  // namespace

std::string copy_name(const SourceFile& file) {
  return file.in_memory ? file.name : replace_all(fs::absolute(file.name).native(), ">", "_");
}

Translation::Translation(const CompileRequest& request, const Roots& roots)
    : request_{request}, tree_{request, roots} {
  for (const std::string& flag : request.flags) {
    vocabulary_.add(flag.starts_with("-D") ? flag.substr(2) : "");
  }
  for (const std::string& expression : request.name_expressions) {
    vocabulary_.add(expression);
  }
  take_new_files();
}

void Translation::take_new_files() {
  for (const SourceFile& file : tree_.files()) {
    if (!edited_.contains(&file)) {
      vocabulary_.add(file.text);
      edited_.try_emplace(&file, with_words_respelled(file.text));
    }
  }
}

void Translation::discover(const std::vector<Sighting>& sightings) {
  for (const auto& [include, includer] : sightings) {
    if (const SourceFile* const file = tree_.follow(include, includer);
        file != nullptr && !file->in_memory) {
      aliases_.emplace(include.name, file);
    }
  }
  take_new_files();
}

bool Translation::needs_copies() const {
  const auto is_shadowed = [](const std::string& name, const SourceFile* file) {
    return !file->in_memory && stand_ins().contains(name);
  };
  const auto needs_copy = [&](const SourceFile& file) {
    const bool differs = file.was_cleaned || edited_.at(&file).text != file.text ||
                         (request_.has_line_info && contains(file.name, "\""));
    return (differs && !file.in_memory) || std::ranges::any_of(file.links, [&](const auto& link) {
             return is_shadowed(link.first.name, link.second);
           });
  };
  return std::ranges::any_of(tree_.files(), needs_copy) ||
         std::ranges::any_of(
             aliases_, [&](const auto& alias) { return is_shadowed(alias.first, alias.second); });
}

// The assembler cannot read a quotation mark in a file's name.
std::string Translation::line_directive(const SourceFile& file, bool is_copy) const {
  const auto moved = request_.debug_paths.find(file.name);
  const bool is_moved = file.in_memory && moved != request_.debug_paths.end();
  if (!is_moved && !is_copy) {
    return {};
  }
  const std::string name = replace_all(is_moved ? moved->second : file.name, "\\", "\\\\");
  return fmt::format("#line 1 \"{}\"\n",
                     replace_all(name, "\"", request_.has_line_info ? "'" : "\\\""));
}

std::string Translation::with_includes_redirected(const SourceFile& file) const {
  const std::string_view text = edited_.at(&file).text;
  return rewrite(text, [&](auto change) {
    Lexer lexer{text};
    for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
      const std::string_view operand = include_operand(token);
      const auto include = parse_header_name(operand);
      if (const auto link = include ? file.links.find(*include) : file.links.end();
          link != file.links.end() && !link->second->in_memory) {
        change(operand.substr(0, link->first.name.size() + 2),
               "<" + copy_name(*link->second) + ">");
      }
    }
  });
}

NvrtcInput Translation::plain_input() const {
  NvrtcInput input{{}, request_.headers, request_.flags};
  for (auto& [name, text] : input.headers) {
    text = std::string{without_byte_order_mark(text)};
  }
  for (const SourceFile& file : tree_.files()) {
    if (file.in_memory) {
      (&file == &tree_.files().front() ? input.source : input.headers[file.name]) =
          line_directive(file, false) + file.text;
    }
  }
  return input;
}

NvrtcInput Translation::input() const {
  NvrtcInput input = plain_input();
  const bool copied = needs_copies();
  for (const SourceFile& file : tree_.files()) {
    if (file.in_memory || copied) {
      (&file == &tree_.files().front() ? input.source : input.headers[copy_name(file)]) =
          line_directive(file, !file.in_memory) +
          (copied ? with_includes_redirected(file) : edited_.at(&file).text);
    }
    if (!file.in_memory && copied) {
      input.copies.emplace(copy_name(file), &file);
    }
  }
  for (const auto& [name, file] : copied ? aliases_ : decltype(aliases_){}) {
    input.headers.emplace(name, fmt::format("#include <{}>\n", copy_name(*file)));
    input.copies.emplace(name, file);
  }
  input.headers.insert(stand_ins().begin(), stand_ins().end());

  if (std::string prelude = make_prelude(vocabulary_, needs_maths_); !prelude.empty()) {
    input.headers.emplace(prelude_name, std::move(prelude));
    input.flags.insert(input.flags.begin() + 1, fmt::format("-include={}", prelude_name));
  }
  const auto add_flag = [&](bool wanted, const char* flag) {
    if (wanted && std::ranges::count(input.flags, flag) == 0) {
      input.flags.emplace_back(flag);
    }
  };
  add_flag(vocabulary_.needs("__int128") || vocabulary_.needs("__int128_t") ||
               vocabulary_.needs("__uint128_t"),
           "--device-int128");
  add_flag(has_host_code_, "-default-device");
  add_flag(has_many_errors_ && !has_host_code_, "-Xcudafe=--error_limit=100000");
  return input;
}

Translation::Edited* Translation::find_edited(const std::string& name) {
  for (auto& [file, edited] : edited_) {
    if (file->name == name || (!file->in_memory && real_path(file->name) == real_path(name))) {
      return &edited;
    }
  }
  return nullptr;
}

void Translation::adapt(const std::string& log) {
  const std::string restored = restore_log(log);
  const std::vector<Message> messages = parse_messages(restored);
  if (std::ranges::any_of(messages, uses_host_variable, &Message::diagnostic)) {
    fail_for_host_variables(request_, restored);
  }
  const bool finds_host_code =
      std::ranges::any_of(messages, refuses_host_code, &Message::diagnostic);
  if (finds_host_code && contains(log, "Error limit reached") &&
      !std::exchange(has_many_errors_, true)) {
    return;
  }
  needs_maths_ = needs_maths_ || contains(log, "more than one instance of overloaded function");

  HostExcuses excuses{vocabulary_.uses_namespace_std()};
  std::map<Edited*, std::vector<HostCode::Error>> errors;
  for (const Message& message : messages) {
    if (std::string_view text = message.diagnostic.message; lacks_part_of_std(message.diagnostic)) {
      text.remove_suffix(1);  // The toolkit's headers, too, count on what nvcc includes unasked.
      vocabulary_.add(fmt::format("std::{}", text.substr(text.rfind('"') + 1)));
    }
    Edited* const file = message.diagnostic.severity == Severity::error
                             ? find_edited(message.diagnostic.file)
                             : nullptr;
    if (const auto offset = file != nullptr ? locate(file->text, message) : std::nullopt) {
      errors[file].push_back({&message.diagnostic, *offset,
                              !refuses_host_code(message.diagnostic) && excuses.excuses(message)});
    }
  }
  bool changed = false;
  for (const auto& [file, in_file] : errors) {
    const std::string before = file->text;
    file->host_code.set_aside(in_file);
    changed = changed || file->text != before;
  }
  // Once it is told to take host code, NVRTC no longer points it out; so all must have been parsed.
  const bool may_have_missed_some = changed && contains(log, "error: expected ");
  has_host_code_ = has_host_code_ || (finds_host_code && !may_have_missed_some);
}

std::vector<std::string> Translation::host_functions() const {
  std::vector<std::string> names;
  for (const auto& [file, edited] : edited_) {
    names.insert(names.end(), edited.host_code.functions().begin(),
                 edited.host_code.functions().end());
  }
  return names;
}

std::string Translation::restore_log(std::string_view log) const {
  std::string text = without_messages(log, [&](std::string_view message) {
    const std::string_view first = message.substr(0, message.find('\n'));
    // Host code that has been set aside no longer uses what it did.
    const bool about_unused =
        contains(first, "warning #177-D") || contains(first, "warning #550-D") ||
        contains(first, "warning #940-D") || contains(first, "warning #821-D");
    return (contains(first, "warning #47-D") && contains(first, stand_in_prefix)) ||
           (has_host_code_ && about_unused);
  });
  for (const auto& [name, path] : request_.debug_paths) {
    text = replace_all(text, path, name);
  }
  return text;
}

}  // namespace kiln::detail
