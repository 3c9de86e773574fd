#pragma once

#include <__kiln/libcudacxx>
#include <cuda/std/iterator>

namespace std {
// clang-format off
__KILN_USE(begin) __KILN_USE(end) __KILN_USE(cbegin) __KILN_USE(cend) __KILN_USE(rbegin)
__KILN_USE(rend) __KILN_USE(size) __KILN_USE(empty) __KILN_USE(data) __KILN_USE(advance)
__KILN_USE(distance) __KILN_USE(next) __KILN_USE(prev) __KILN_USE(iterator_traits)
__KILN_USE(reverse_iterator) __KILN_USE(move_iterator) __KILN_USE(make_reverse_iterator)
__KILN_USE(make_move_iterator) __KILN_USE(input_iterator_tag) __KILN_USE(output_iterator_tag)
__KILN_USE(forward_iterator_tag) __KILN_USE(bidirectional_iterator_tag)
__KILN_USE(random_access_iterator_tag)
#if __cplusplus >= 202002L
__KILN_USE(ssize)
#endif
// clang-format on
}  // namespace std
