#include "compile/precompiled/identifier_set.hpp"

#include <algorithm>

#include "compile/source/lexer.hpp"
#include "support/bytes.hpp"
#include "support/hash.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

std::uint32_t hash_of(std::string_view word) { return static_cast<std::uint32_t>(hash(word).low); }

std::string text_of_headers(const ListedFile& top) {
  std::string text;
  const auto add = [&](const ListedFile& file, const ListedFile::Line& line) {
    if (&file != &top) {
      text.append(line.text).append("\n");
    }
  };
  for (const ListedFile& builtin : top.builtins) {
    for_each_line(builtin, add);
  }
  for_each_line(top, add);
  return text;
}

}  // namespace

std::vector<std::string_view> identifiers_in(std::string_view text) {
  std::vector<std::string_view> words;
  for_each_token(text, [&](std::string_view token) {
    while (!token.empty()) {
      const std::string_view word = take_word(token);
      if (word.empty()) {
        token.remove_prefix(1);
      } else {
        words.push_back(word);
      }
    }
  });
  return words;
}

IdentifierSet::IdentifierSet(std::string_view encoded)
    : hashes_(encoded.size() / sizeof(std::uint32_t)) {
  encoded.copy(reinterpret_cast<char*>(hashes_.data()), hashes_.size() * sizeof(std::uint32_t));
}

IdentifierSet IdentifierSet::of_headers(const ListedFile& top) {
  IdentifierSet words;
  const std::string text = text_of_headers(top);
  std::ranges::transform(identifiers_in(text), std::back_inserter(words.hashes_), hash_of);
  words.sort();
  return words;
}

bool IdentifierSet::has(std::string_view word) const {
  return std::ranges::binary_search(hashes_, hash_of(word));
}

void IdentifierSet::merge(const IdentifierSet& other) {
  hashes_.insert(hashes_.end(), other.hashes_.begin(), other.hashes_.end());
  sort();
}

std::string_view IdentifierSet::encoded() const {
  return as_text(std::as_bytes(std::span{hashes_}));
}

void IdentifierSet::sort() {
  std::ranges::sort(hashes_);
  hashes_.erase(std::ranges::unique(hashes_).begin(), hashes_.end());
}

}  // namespace kiln::detail
