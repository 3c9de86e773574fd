#pragma once

#include <__kiln/libcudacxx>
#include <__kiln/type_traits>
#include <cuda/std/utility>

namespace std {
// clang-format off
__KILN_USE(pair) __KILN_USE(make_pair) __KILN_USE(get) __KILN_USE(swap)
__KILN_USE(piecewise_construct) __KILN_USE(piecewise_construct_t) __KILN_USE(move_if_noexcept)
#if __cplusplus >= 201402L
__KILN_USE(exchange) __KILN_USE(integer_sequence) __KILN_USE(index_sequence)
__KILN_USE(make_integer_sequence) __KILN_USE(make_index_sequence) __KILN_USE(index_sequence_for)
#endif
#if __cplusplus >= 201703L
__KILN_USE(as_const) __KILN_USE(in_place) __KILN_USE(in_place_t) __KILN_USE(in_place_type)
__KILN_USE(in_place_index)
#endif
#if __cplusplus >= 202002L
__KILN_USE(cmp_equal) __KILN_USE(cmp_not_equal) __KILN_USE(cmp_less) __KILN_USE(cmp_greater)
__KILN_USE(cmp_less_equal) __KILN_USE(cmp_greater_equal) __KILN_USE(in_range)
#endif
// clang-format on

// libcu++ declares these two in std itself, and specialises them for its types.
#if __cplusplus >= 201703L
                                        template <class _Tuple>
                                        constexpr size_t tuple_size_v = tuple_size<_Tuple>::value;
template <size_t _Index, class _Tuple>
using tuple_element_t = typename tuple_element<_Index, _Tuple>::type;
#endif
}  // namespace std
