#pragma once

#include <string_view>

#include "support/bytes.hpp"
#include "support/hash.hpp"

namespace kiln::detail {

/// Hashes a sequence of strings, together with the identity of Kiln itself.
class KeyWriter {
 public:
  explicit KeyWriter(std::string_view purpose);

  KeyWriter& add(std::string_view text) {
    writer_.put_string(text);
    return *this;
  }

  /// Adds the hash of `text`, which avoids copying a large text into the buffer.
  KeyWriter& add_large(std::string_view text) {
    writer_.put(hash(text));
    return *this;
  }

  template <class Range>
  KeyWriter& add_all(const Range& texts) {
    writer_.put_size(texts.size());
    for (const auto& text : texts) {
      add(text);
    }
    return *this;
  }

  Digest digest() const { return hash(writer_.bytes()); }

 private:
  ByteWriter writer_;
};

}  // namespace kiln::detail
