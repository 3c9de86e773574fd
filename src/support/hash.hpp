#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>

namespace kiln::detail {

/// An XXH3-128 hash. It guards against accidents, not against an adversary.
struct Digest {
  std::uint64_t high = 0;
  std::uint64_t low = 0;

  std::string hex() const;
  auto operator<=>(const Digest&) const = default;
};

Digest hash(std::string_view bytes);

}  // namespace kiln::detail
