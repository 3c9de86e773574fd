#pragma once

#include <bit>
#include <complex>
#include <cstring>
#include <numeric>

#include "stencil/sweep.hpp"

namespace kiln::test {

/// An array of any element on the host and on the device. A complex number is two values of it.
class TypedArray {
 public:
  TypedArray(Type element, const Extents& shape, const Arrangement& arrangement)
      : element_{std::move(element)},
        places_{shape, arrangement},
        bytes_(places_.host.size() * element_.size) {
    std::iota(places_.host.begin(), places_.host.end(), 0);
  }

  const Extents& shape() const { return places_.shape; }
  const Type& element() const { return element_; }
  int parts() const { return detail::is_complex(element_) ? 2 : 1; }

  double get(const Extents& cell, int part) {
    std::uint64_t bits = 0;
    std::memcpy(&bits, at(cell, part), size());
    const int unused = 64 - (8 * static_cast<int>(size()));
    switch (element_.kind) {
      case TypeKind::signed_integer:
        return static_cast<double>(static_cast<std::int64_t>(bits << unused) >> unused);
      case TypeKind::boolean:
      case TypeKind::unsigned_integer: return static_cast<double>(bits);
      case TypeKind::bfloat: return std::bit_cast<float>(static_cast<std::uint32_t>(bits << 16));
      default: break;
    }
    if (size() == 2) {
      const std::uint64_t infinite = (bits & 0x7c00) == 0x7c00 ? 0x7f800000 : 0;
      return 0x1p112 * std::bit_cast<float>(static_cast<std::uint32_t>(
                           ((bits & 0x8000) << 16) | ((bits & 0x7fff) << 13) | infinite));
    }
    return size() == 4 ? std::bit_cast<float>(static_cast<std::uint32_t>(bits))
                       : std::bit_cast<double>(bits);
  }

  /// The element must hold it exactly.
  void set(const Extents& cell, int part, double value) {
    const bool is_whole = element_.kind <= TypeKind::unsigned_integer;
    const bool is_half = element_.kind == TypeKind::floating && size() == 2;
    const std::uint64_t single =
        std::bit_cast<std::uint32_t>(static_cast<float>(is_half ? 0x1p-112 * value : value));
    const std::uint64_t bits = is_whole
                                   ? static_cast<std::uint64_t>(static_cast<std::int64_t>(value))
                               : is_half     ? (single >> 16 & 0x8000) | (single >> 13 & 0x7fff)
                               : size() == 8 ? std::bit_cast<std::uint64_t>(value)
                                             : single >> (size() == 2 ? 16 : 0);
    std::memcpy(at(cell, part), &bits, size());
  }

  AnyArrayView upload(StreamRef stream) {
    device_ = {stream, bytes_};
    return {device_.data() + (places_.origin * static_cast<std::int64_t>(element_.size)), element_,
            places_.shape, places_.strides};
  }

  void download(StreamRef stream) { bytes_ = device_.to_vector(stream); }

 private:
  std::size_t size() const { return element_.size / static_cast<std::size_t>(parts()); }
  unsigned char* at(const Extents& cell, int part) {
    return &bytes_.at((places_[cell] * element_.size) + (static_cast<std::size_t>(part) * size()));
  }

  Type element_;
  TestArray<std::size_t> places_;
  std::vector<unsigned char> bytes_;
  Buffer<unsigned char> device_;
};

inline const Type half_type{TypeKind::floating, 2};
inline const Type bfloat_type{TypeKind::bfloat, 2};

}  // namespace kiln::test
