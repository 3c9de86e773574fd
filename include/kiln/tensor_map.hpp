#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kiln/detail/export.hpp"
#include "kiln/type.hpp"

namespace kiln {

struct TensorMapOptions {
  /// In elements, of which the last must be 1. By default those of C order.
  std::vector<std::size_t> strides{};
  /// The bytes over which shared memory is swizzled: 0, 32, 64 or 128.
  int swizzle = 0;
  /// The bytes that each fetch brings into the L2 cache: 0, 64, 128 or 256.
  int l2_promotion = 0;
  /// Reads NaN, and not zero, outside the array.
  bool fill_with_nan = false;
};

/// A descriptor for the tensor memory accelerator of sm_90 and later. Pass it for a parameter
/// declared `const __grid_constant__ CUtensorMap`.
class KILN_API TensorMap {
 public:
  /// `shape` and `tile` list the slowest axis first; the device's coordinates start at the fastest.
  template <class T>
  TensorMap(T* data, const std::vector<std::size_t>& shape, const std::vector<std::size_t>& tile,
            const TensorMapOptions& options = {})
      : TensorMap{data, type_of<T>(), shape, tile, options} {}

  TensorMap(const void* data, const Type& element, const std::vector<std::size_t>& shape,
            const std::vector<std::size_t>& tile, const TensorMapOptions& options = {});

 private:
  alignas(128) std::array<std::uint64_t, 16> bits_{};
};

}  // namespace kiln
