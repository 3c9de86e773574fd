#pragma once

#include <cstdint>

#include "kiln/type.hpp"

// Conversions for `__half` (`TypeKind::floating`) and `__nv_bfloat16` (`TypeKind::bfloat`).
namespace kiln::detail {

/// Rounds to the nearest, and ties to even.
std::uint16_t narrow(double value, TypeKind kind);
double widen(std::uint16_t bits, TypeKind kind);

}  // namespace kiln::detail
