#pragma once

#include <__kiln/libcudacxx>
#include <cuda/std/ratio>

namespace std {
// clang-format off
__KILN_USE(ratio) __KILN_USE(ratio_add) __KILN_USE(ratio_subtract) __KILN_USE(ratio_multiply)
__KILN_USE(ratio_divide) __KILN_USE(ratio_equal) __KILN_USE(ratio_less) __KILN_USE(nano)
__KILN_USE(micro) __KILN_USE(milli) __KILN_USE(centi) __KILN_USE(kilo) __KILN_USE(mega)
__KILN_USE(giga)
// clang-format on
}  // namespace std
