#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "stencil/plan.hpp"

namespace kiln::detail {

template <class T>
void append_words(std::vector<std::uint64_t>& words, const T& value) {
  const auto part = std::bit_cast<std::array<std::uint64_t, sizeof(T) / 8>>(value);
  words.insert(words.end(), part.begin(), part.end());
}

inline std::int64_t divide_up(std::int64_t count, std::int64_t size) {
  return (count + size - 1) / size;
}

/// The generated `Arguments` struct, in words of 8 bytes.
struct PackedArguments {
  std::vector<std::uint64_t> words;
  std::size_t first_scalar = 0;
  /// One for each reduction; the partials' address and count follow.
  std::size_t first_result = 0;
  std::int64_t blocks = 0;
};

/// `cache_size` is the bytes of the device's L2 cache.
PackedArguments pack_arguments(const Analysis& analysis, const Plan& plan, const Binding& binding,
                               std::span<const AxisBoundary> boundaries, std::int64_t cache_size);

}  // namespace kiln::detail
