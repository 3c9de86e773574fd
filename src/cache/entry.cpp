#include "cache/entry.hpp"

#include <algorithm>

#include "support/bytes.hpp"
#include "support/envelope.hpp"

namespace kiln::detail {
namespace {

constexpr Format entry_format{"KILNITEM", 1};
constexpr std::size_t max_variants = 8;

}  // namespace

// An entry holds its key, so that one which ends up under another is no hit.
std::string encode_entry(const Digest& key, const Variants& variants) {
  ByteWriter writer;
  writer.put(key);
  for (const std::string_view variant :
       std::span{variants}.first(std::min(variants.size(), max_variants))) {
    writer.put_string(variant);
  }
  return seal(entry_format, writer.bytes());
}

Variants decode_entry(const Digest& key, std::string_view entry) {
  ByteReader reader{unseal(entry_format, entry)};
  if (reader.get<Digest>() != key) {
    fail<FormatError>("it belongs to another key");
  }
  Variants variants;
  while (!reader.done()) {
    variants.push_back(reader.get_string());
  }
  return variants;
}

}  // namespace kiln::detail
