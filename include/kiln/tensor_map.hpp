#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <array>
#include <cstdint>

#include "kiln/array_view.hpp"
#include "kiln/detail/export.hpp"

namespace kiln {

struct TensorMapOptions {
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
  /// `tile` follows the array's axes, of which the last must have a stride of 1. The device's
  /// coordinates start at that one.
  TensorMap(const AnyArrayView& array, const Extents& tile, const TensorMapOptions& options = {});

 private:
  alignas(128) std::array<std::uint64_t, 16> bits_{};
};

}  // namespace kiln

#endif
