// A header on disk cannot be edited, and one in memory is found only by the exact name that an
// include gives. So once any needs an edit, all the program's headers go to NVRTC as copies under
// their absolute names, and its includes are rewritten to those.

#include "compile/source/source_adapter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "compile/source/lexer.hpp"
#include "compile/source/stand_ins.hpp"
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

}  // namespace

std::string copy_name(const SourceFile& file) {
  return file.in_memory ? file.name : replace_all(fs::absolute(file.name).native(), ">", "_");
}

SourceAdapter::SourceAdapter(const CompileRequest& request, const Roots& roots)
    : request_{request}, tree_{request, roots} {
  for (const Flag& flag : request.flags) {
    vocabulary_.add(flag.kind == Flag::Kind::define ? as_directive(flag) : "");
  }
  for (const std::string& expression : request.name_expressions) {
    vocabulary_.add(expression);
  }
  take_new_files();
}

void SourceAdapter::take_new_files() {
  for (const SourceFile& file : tree_.files()) {
    if (!respelled_.contains(&file)) {
      vocabulary_.add(file.text);
      respelled_.emplace(&file, with_words_respelled(file.text));
    }
  }
}

void SourceAdapter::discover(const std::vector<IncludeEvent>& include_events) {
  for (const auto& [include, includer] : include_events) {
    if (const SourceFile* const file = tree_.follow(include, includer);
        file != nullptr && !file->in_memory) {
      aliases_.emplace(include.name, file);
    }
  }
  take_new_files();
}

bool SourceAdapter::needs_copies() const {
  const auto is_shadowed = [](const std::string& name, const SourceFile* file) {
    return !file->in_memory && stand_ins().contains(name);
  };
  const auto needs_copy = [&](const SourceFile& file) {
    const bool differs = file.was_cleaned || respelled_.at(&file) != file.text ||
                         (request_.has_line_info() && contains(file.name, "\""));
    return (differs && !file.in_memory) || std::ranges::any_of(file.links, [&](const auto& link) {
             return is_shadowed(link.first.name, link.second);
           });
  };
  return std::ranges::any_of(tree_.files(), needs_copy) ||
         std::ranges::any_of(
             aliases_, [&](const auto& alias) { return is_shadowed(alias.first, alias.second); });
}

// The assembler cannot read a quotation mark in a file's name.
std::string SourceAdapter::line_directive(const SourceFile& file, bool is_copy) const {
  const auto moved = request_.debug_paths.find(file.name);
  const bool is_moved = file.in_memory && moved != request_.debug_paths.end();
  if (!is_moved && !is_copy) {
    return {};
  }
  const std::string name = replace_all(is_moved ? moved->second : file.name, "\\", "\\\\");
  return fmt::format("#line 1 \"{}\"\n",
                     replace_all(name, "\"", request_.has_line_info() ? "'" : "\\\""));
}

NvrtcInput SourceAdapter::plain_input() const {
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

NvrtcInput SourceAdapter::input(const StandInSelection& selection) const {
  const auto name_of_copy = [](const SourceFile& target) {
    return target.in_memory ? "" : "<" + copy_name(target) + ">";
  };
  NvrtcInput input = plain_input();
  const bool copied = needs_copies();
  for (const SourceFile& file : tree_.files()) {
    if (file.in_memory || copied) {
      (&file == &tree_.files().front() ? input.source : input.headers[copy_name(file)]) =
          line_directive(file, !file.in_memory) +
          (copied ? with_includes_replaced(file, respelled_.at(&file), name_of_copy)
                  : respelled_.at(&file));
    }
    if (!file.in_memory && copied) {
      input.copies.emplace(copy_name(file), &file);
    }
  }
  if (copied) {
    for (const auto& [name, file] : aliases_) {
      input.headers.emplace(name, fmt::format("#include <{}>\n", copy_name(*file)));
      input.copies.emplace(name, file);
    }
  }
  selection.add_stand_ins(input.headers);

  if (std::string prelude = selection.prelude(); !prelude.empty()) {
    input.headers.emplace(prelude_name, std::move(prelude));
    input.flags.insert(input.flags.begin() + 1,
                       Flag::parse(fmt::format("-include={}", prelude_name)));
  }
  if (selection.needs_int128() && !has_flag(input.flags, Flag::Kind::int128)) {
    input.flags.push_back(Flag::parse("--device-int128"));
  }
  return input;
}

std::string_view SourceAdapter::line_at(const Diagnostic& diagnostic) const {
  const auto file = std::ranges::find_if(tree_.files(), [&](const SourceFile& each) {
    return each.name == diagnostic.file ||
           (!each.in_memory && file_name(each.name) == file_name(diagnostic.file) &&
            real_path(each.name) == real_path(diagnostic.file));
  });
  std::string_view text = file != tree_.files().end() ? std::string_view{file->text} : "";
  for (int line = 1; line < diagnostic.line && !text.empty(); ++line) {
    take_until(text, '\n');
  }
  return take_until(text, '\n');
}

}  // namespace kiln::detail
