#pragma once

#include <__kiln/libcudacxx>
#include <__kiln/utility>
#if __has_include(<cuda/std/algorithm>)
#include <cuda/std/algorithm>
#else
#if __has_include(<cuda/std/__algorithm_>)
#include <cuda/std/__algorithm_>
#endif
#endif

namespace std {
// clang-format off
__KILN_USE(min) __KILN_USE(max) __KILN_USE(minmax) __KILN_USE(clamp) __KILN_USE(min_element)
__KILN_USE(max_element) __KILN_USE(minmax_element) __KILN_USE(all_of) __KILN_USE(any_of)
__KILN_USE(none_of) __KILN_USE(for_each) __KILN_USE(find) __KILN_USE(find_if)
__KILN_USE(find_if_not) __KILN_USE(count) __KILN_USE(count_if) __KILN_USE(mismatch)
__KILN_USE(equal) __KILN_USE(search) __KILN_USE(copy) __KILN_USE(copy_if) __KILN_USE(copy_n)
__KILN_USE(copy_backward) __KILN_USE(fill) __KILN_USE(fill_n) __KILN_USE(transform)
__KILN_USE(generate) __KILN_USE(generate_n) __KILN_USE(remove) __KILN_USE(remove_if)
__KILN_USE(replace) __KILN_USE(replace_if) __KILN_USE(swap_ranges) __KILN_USE(iter_swap)
__KILN_USE(reverse) __KILN_USE(rotate) __KILN_USE(unique) __KILN_USE(partition)
__KILN_USE(is_sorted) __KILN_USE(lower_bound) __KILN_USE(upper_bound) __KILN_USE(binary_search)
__KILN_USE(equal_range) __KILN_USE(merge) __KILN_USE(make_heap) __KILN_USE(push_heap)
__KILN_USE(pop_heap) __KILN_USE(sort_heap) __KILN_USE(partial_sort)
__KILN_USE(lexicographical_compare) __KILN_USE(next_permutation)
// clang-format on

#if __cplusplus >= 201402L
    // libcu++ has no sort. A heap sort needs no stack.
    template <class _Iterator, class... _Compare>
    __device__ constexpr void sort(_Iterator __first, _Iterator __last, _Compare... __less) {
  std::make_heap(__first, __last, __less...);
  std::sort_heap(__first, __last, __less...);
}
#endif
}  // namespace std
