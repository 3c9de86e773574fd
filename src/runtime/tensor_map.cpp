#include "kiln/tensor_map.hpp"

#include <algorithm>
#include <bit>

#include "kiln/device.hpp"
#include "runtime/overlap.hpp"
#include "toolkit/context.hpp"

namespace kiln {

using namespace detail;

namespace {

CUtensorMapDataType data_type(const Type& element) {
  const bool floating = element.kind == TypeKind::floating;
  if (element.kind == TypeKind::bfloat) {
    return CU_TENSOR_MAP_DATA_TYPE_BFLOAT16;
  }
  switch (element.size) {
    case 1: return CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return floating ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16 : CU_TENSOR_MAP_DATA_TYPE_UINT16;
    case 4:
    case 8: break;
    default:
      fail("a tensor map's elements have 1, 2, 4 or 8 bytes, but {} has {}", to_string(element),
           element.size);
  }
  if (floating) {
    return element.size == 4 ? CU_TENSOR_MAP_DATA_TYPE_FLOAT32 : CU_TENSOR_MAP_DATA_TYPE_FLOAT64;
  }
  if (element.kind == TypeKind::signed_integer) {
    return element.size == 4 ? CU_TENSOR_MAP_DATA_TYPE_INT32 : CU_TENSOR_MAP_DATA_TYPE_INT64;
  }
  return element.size == 4 ? CU_TENSOR_MAP_DATA_TYPE_UINT32 : CU_TENSOR_MAP_DATA_TYPE_UINT64;
}

/// Converts a size in bytes to the driver's enumerator: 0 for none, and 1, 2 and 3 for `least`
/// times 1, 2 and 4.
template <class Choice>
Choice choose(std::string_view option, int bytes, int least) {
  if (bytes != 0 && bytes != least && bytes != 2 * least && bytes != 4 * least) {
    fail("a tensor map's {} is {}, but must be 0, {}, {} or {}", option, bytes, least, 2 * least,
         4 * least);
  }
  return static_cast<Choice>(std::bit_width(static_cast<unsigned>(bytes / least)));
}

void check_layout(const AnyArrayView& array, const Extents& tile, int swizzle) {
  const Extents& shape = array.shape();
  const Extents& strides = array.strides();
  const auto element_size = static_cast<std::int64_t>(array.element().size);
  const std::size_t rank = shape.size();
  if (rank < 1 || rank > 5 || tile.size() != rank) {
    fail("a tensor map has 1 to 5 axes, but the array has {} and the tile {}", rank, tile.size());
  }
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] < 1 || shape[axis] > std::int64_t{1} << 32 || tile[axis] < 1 ||
        tile[axis] > 256) {
      fail(
          "on axis {} a tensor map's shape is {} and its tile {}, but they must be 1 to 2^32 and 1 "
          "to 256",
          axis, shape[axis], tile[axis]);
    }
    if (axis + 1 == rank ? strides[axis] != 1
                         : strides[axis] < 0 || strides[axis] * element_size % 16 != 0) {
      fail(
          "on axis {} a tensor map's stride is {} bytes, but the last must be one element, and the "
          "others positive multiples of 16 bytes",
          axis, strides[axis] * element_size);
    }
  }
  const std::int64_t row = tile[rank - 1] * element_size;
  if (row % 16 != 0 || (swizzle != 0 && row > swizzle)) {
    fail(
        "a tensor map's tile has rows of {} bytes, but they must be a multiple of 16, and no more "
        "than any swizzle",
        row);
  }
}

/// On Blackwell, drivers set bit 85 of a descriptor where it lets the device read past a small
/// array, which faults now and then. NVIDIA's release notes for 595.71 say to clear it.
bool needs_blackwell_workaround(const AnyArrayView& array, Device device) {
  const auto bytes = static_cast<std::size_t>(span_of(array).last + 1) * array.element().size;
  const int capability = device.compute_capability();
  return capability >= 100 && capability < 130 && bytes < (std::size_t{128} << 10);
}

}  // namespace

TensorMap::TensorMap(const AnyArrayView& array, const Extents& tile,
                     const TensorMapOptions& options) {
  const void* const data = array.address();
  const CUtensorMapDataType type = data_type(array.element());
  const auto swizzle = choose<CUtensorMapSwizzle>("swizzle", options.swizzle, 32);
  const auto promotion = choose<CUtensorMapL2promotion>("l2_promotion", options.l2_promotion, 64);
  check_layout(array, tile, options.swizzle);
  const auto address = std::bit_cast<CUdeviceptr>(data);
  int device = 0;
  if (address % 16 != 0 ||
      driver().cuPointerGetAttribute(&device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address) !=
          CUDA_SUCCESS) {
    fail("a tensor map needs device memory aligned to 16 bytes, which {} is not", data);
  }

  // The driver lists the fastest axis first, and leaves out its stride.
  const std::size_t rank = array.rank();
  std::array<cuuint64_t, 5> extents{};
  std::array<cuuint64_t, 5> pitches{};
  std::array<cuuint32_t, 5> box{};
  constexpr std::array<cuuint32_t, 5> steps{1, 1, 1, 1, 1};
  for (std::size_t place = 0; place < rank; ++place) {
    const std::size_t axis = rank - 1 - place;
    extents[place] = static_cast<cuuint64_t>(array.shape()[axis]);
    box[place] = static_cast<cuuint32_t>(tile[axis]);
    pitches[place] =
        axis > 0 ? static_cast<cuuint64_t>(array.strides()[axis - 1]) * array.element().size : 0;
  }

  static_assert(sizeof bits_ == sizeof(CUtensorMap));
  const ContextScope scope{primary_context(device).handle};
  check(driver().cuTensorMapEncodeTiled(
            reinterpret_cast<CUtensorMap*>(bits_.data()), type, static_cast<cuuint32_t>(rank),
            const_cast<void*>(data), extents.data(), pitches.data(), box.data(), steps.data(),
            CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle, promotion,
            options.fill_with_nan ? CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA
                                  : CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        "make a tensor map");
  if (needs_blackwell_workaround(array, Device{device})) {
    bits_[1] &= ~(std::uint64_t{1} << 21);
  }
}

}  // namespace kiln
