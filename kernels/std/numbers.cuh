#pragma once

#include <__kiln/math_macros>

#if __cplusplus >= 202002L
#define __KILN_NUMBER(name, value)                             \
  template <class _Type>                                       \
  inline constexpr _Type name##_v = static_cast<_Type>(value); \
  inline constexpr double name = value;

namespace std::numbers {
__KILN_NUMBER(e, M_E)
__KILN_NUMBER(log2e, M_LOG2E)
__KILN_NUMBER(log10e, M_LOG10E)
__KILN_NUMBER(pi, M_PI)
__KILN_NUMBER(inv_pi, M_1_PI)
__KILN_NUMBER(inv_sqrtpi, M_2_SQRTPI / 2)
__KILN_NUMBER(ln2, M_LN2)
__KILN_NUMBER(ln10, M_LN10)
__KILN_NUMBER(sqrt2, M_SQRT2)
__KILN_NUMBER(sqrt3, 1.73205080756887729353)
__KILN_NUMBER(inv_sqrt3, 0.57735026918962576451)
__KILN_NUMBER(egamma, 0.57721566490153286061)
__KILN_NUMBER(phi, 1.61803398874989484820)
}  // namespace std::numbers
#endif
