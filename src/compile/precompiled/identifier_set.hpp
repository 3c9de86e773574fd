#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compile/source/listing.hpp"

namespace kiln::detail {

/// The identifiers that some headers mention outside comments. It holds 32-bit hashes, so `has` may
/// give a false positive, but never a false negative.
class IdentifierSet {
 public:
  IdentifierSet() = default;
  explicit IdentifierSet(std::string_view encoded);
  /// Collects the identifiers of all the files in a listing but the program itself.
  static IdentifierSet of_headers(const ListedFile& top);

  bool has(std::string_view word) const;
  void merge(const IdentifierSet& other);
  std::string_view encoded() const;

 private:
  void sort();

  std::vector<std::uint32_t> hashes_;
};

/// Each identifier in `text`, with those inside literals, which `_Pragma` turns into code.
std::vector<std::string_view> identifiers_in(std::string_view text);

}  // namespace kiln::detail
