#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compile/source/listing.hpp"

namespace kiln::detail {

/// The identifiers that some headers mention outside comments. It errs towards having one.
class Words {
 public:
  Words() = default;
  explicit Words(std::string_view encoded);
  /// Those of all the files in a listing but the program itself.
  static Words of_headers(const Visit& top);

  bool has(std::string_view word) const;
  void merge(const Words& other);
  std::string_view encoded() const;

 private:
  void sort();

  std::vector<std::uint32_t> hashes_;
};

/// Each identifier in `text`, with those inside literals, which `_Pragma` turns into code.
std::vector<std::string_view> words_in(std::string_view text);

}  // namespace kiln::detail
