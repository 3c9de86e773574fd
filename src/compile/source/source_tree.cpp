#include "compile/source/source_tree.hpp"

#include <algorithm>

#include "compile/source/depth.hpp"
#include "compile/source/lexer.hpp"
#include "support/fail.hpp"
#include "support/file_status.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

void check_size(std::size_t size, std::string_view name) {
  if (size > max_source_size) {
    fail("{} has {} bytes, but the limit for a source or header is {} MiB", name, size,
         max_source_size >> 20);
  }
}

}  // namespace

void check_source_text(std::string_view text, std::string_view name) {
  check_size(text.size(), name);
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail("{} is UTF-16; save it as UTF-8", name);
  }
  // NVRTC takes C strings, and would compile the part before a NUL without a word.
  if (const std::size_t at = text.find('\0'); at < text.find_last_not_of('\0') + 1) {
    fail("{} is not source text: it has a NUL byte on line {}", name,
         std::ranges::count(text.substr(0, at), '\n') + 1);
  }
}

std::string with_includes_replaced(
    const SourceFile& file, std::string_view text,
    const std::function<std::string(const SourceFile& target)>& operand_for) {
  return rewrite(text, [&](auto change) {
    Lexer lexer{text};
    for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
      const auto include = parse_include(token);
      const auto link = include ? file.links.find(*include) : file.links.end();
      const std::string operand = link != file.links.end() ? operand_for(*link->second) : "";
      if (operand.empty()) {
        continue;
      }
      if (link->first.is_next) {
        change(Lexer::within(token).next(), "include");
      }
      change(include_operand(token).substr(0, link->first.name.size() + 2), operand);
    }
  });
}

SourceTree::SourceTree(const CompileRequest& request, const Roots& roots)
    : headers_{request.headers}, roots_{roots} {
  add({request.name, {Roots::program_folder, std::string{file_name(request.name)}}, true},
      request.source, "", 0);
  for (const Include& include : detail::pre_includes(request.flags)) {
    pre_includes_.emplace_back(include, follow(include, {}));
  }
}

const SourceFile* SourceTree::find(const Place& place) const {
  const auto found = by_place_.find(place);
  return found != by_place_.end() ? found->second : nullptr;
}

const SourceFile* SourceTree::follow(const Include& include, const Place& includer, int depth) {
  if (const auto header = headers_.find(include.name);
      header != headers_.end() && !include.is_next) {
    return add({include.name, {Roots::working_folder, include.name}, true}, header->second,
               "memory:" + include.name, depth + 1);
  }
  for (const Place& place : roots_.candidates(include, includer)) {
    const std::string path = roots_.path_of(place);
    const auto stamp = stamp_of(path);
    if (!stamp) {
      continue;
    }
    if (roots_.is_in_toolkit(place.root)) {
      return nullptr;
    }
    const std::string identity = real_path(path);
    if (const auto known = by_identity_.find(identity); known != by_identity_.end()) {
      return known->second;
    }
    check_size(stamp->size, path);
    const auto text = try_read_file(path, max_source_size);
    return text ? add({path, place}, *text, identity, depth + 1) : nullptr;
  }
  return nullptr;
}

const SourceFile* SourceTree::add(SourceFile file, std::string_view text,
                                  const std::string& identity, int depth) {
  const auto [slot, fresh] = by_identity_.emplace(identity, nullptr);
  if (!fresh) {
    return slot->second;
  }
  if (depth > max_include_depth) {
    fail("{} is included through more than {} other files, which is the limit", file.name,
         max_include_depth);
  }
  file.digest = hash(text);
  file.text = without_byte_order_mark(text);
  for (auto at = file.text.find('\r'); at != std::string::npos; at = file.text.find('\r', at + 1)) {
    if (file.text[at + 1] != '\n' && file.text[at + 1] != '\r') {  // NVRTC would see one long line.
      file.text[at] = '\n';
    }
  }
  file.was_cleaned = file.text != text;
  file.text.resize(file.text.find_last_not_of('\0') + 1);
  check_depth(file.text, file.name);
  SourceFile& added = files_.emplace_back(std::move(file));
  slot->second = &added;
  by_place_.emplace(added.place, &added);

  Lexer lexer{added.text};
  for (std::string_view token = lexer.next(); !token.empty(); token = lexer.next()) {
    if (const auto include = parse_include(token)) {
      if (const SourceFile* const target = follow(*include, added.place, depth)) {
        added.links.emplace(*include, target);
      }
    }
  }
  return &added;
}

}  // namespace kiln::detail
