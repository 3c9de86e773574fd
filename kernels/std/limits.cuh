#pragma once

#include <__kiln/libcudacxx>
#include <cuda/std/limits>

namespace std {
// clang-format off
__KILN_USE(float_round_style) __KILN_USE(round_to_nearest) __KILN_USE(round_toward_zero)
    // clang-format on

    // A class of its own, so that programs can specialise it.
    template <class _Type>
    struct numeric_limits : ::cuda::std::numeric_limits<_Type> {};
}  // namespace std
