#include "support/hash.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace kiln::detail {

std::string Digest::hex() const {
  std::string text(32, '0');
  for (std::size_t digit = 0; digit < 32; ++digit) {
    text[digit] = "0123456789abcdef"[((digit < 16 ? high : low) >> (60 - (4 * (digit % 16)))) & 15];
  }
  return text;
}

Digest hash(std::string_view bytes) {
  const XXH128_hash_t value = XXH3_128bits(bytes.data(), bytes.size());
  return {value.high64, value.low64};
}

}  // namespace kiln::detail
