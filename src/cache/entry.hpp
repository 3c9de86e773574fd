#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/hash.hpp"

// What a store holds under a key: some variants, the latest first.
namespace kiln::detail {

using Variants = std::vector<std::string_view>;

/// What `encode_entry` adds to a key and a list of its variants.
inline constexpr std::size_t entry_overhead = 28;

/// Encodes an entry with only the first few of `variants`.
std::string encode_entry(const Digest& key, const Variants& variants);
/// Throws `FormatError`.
Variants decode_entry(const Digest& key, std::string_view entry);

}  // namespace kiln::detail
