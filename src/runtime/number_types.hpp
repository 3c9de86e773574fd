#pragma once

#include <optional>
#include <string_view>

#include "kiln/type.hpp"

// The classes of CUDA and its libraries that are just numbers: float4, __half2, cutlass::half_t.
namespace kiln::detail {

/// How one number is stored.
struct NumberFormat {
  TypeKind
      kind;  ///< `structure` for the floating types of a byte or less, which `name` tells apart.
  std::size_t size;
  std::string_view name{};

  bool operator==(const NumberFormat&) const = default;
};

struct NumberType {
  NumberFormat format;
  std::size_t lanes = 1;
  std::size_t alignment = format.size;
  bool is_complex = false;  ///< Unlike float2, which is also a vector.
};

/// Describes a scalar, vector or complex type. Returns nothing for any other class.
std::optional<NumberType> number_type(const Type& type);

}  // namespace kiln::detail
