// What every host-only C++ header declares. Host functions can be declared with these classes, but
// to instantiate one is an error. Were they only incomplete, a trait that asks about one would
// quietly give the wrong answer.
#pragma once

#include <__kiln/cstddef>

#define __KILN_ON_HOST(_Type)                                                        \
  {                                                                                  \
    static_assert(sizeof(::__kiln::__always<_Type>) == 0, "NVRTC lacks this class"); \
  }

namespace __kiln {
template <class>
struct __always {};
}  // namespace __kiln

namespace std {
// clang-format off
template <class> struct char_traits __KILN_ON_HOST(char_traits);
template <class> class allocator __KILN_ON_HOST(allocator);
template <class> struct hash;
template <class _Char, class = char_traits<_Char>, class = allocator<_Char>> class basic_string __KILN_ON_HOST(basic_string);
template <class _Char, class = char_traits<_Char>> class basic_string_view __KILN_ON_HOST(basic_string_view);
template <class, class> class basic_istream __KILN_ON_HOST(basic_istream);
template <class, class> class basic_ostream __KILN_ON_HOST(basic_ostream);
template <class, class> class basic_ifstream __KILN_ON_HOST(basic_ifstream);
template <class, class> class basic_ofstream __KILN_ON_HOST(basic_ofstream);
template <class, class, class> class basic_stringstream __KILN_ON_HOST(basic_stringstream);
template <class, class, class> class basic_ostringstream __KILN_ON_HOST(basic_ostringstream);
template <class _Type, class = allocator<_Type>> class vector __KILN_ON_HOST(vector);
template <class...> class deque __KILN_ON_HOST(deque);
template <class...> class list __KILN_ON_HOST(list);
template <class...> class map __KILN_ON_HOST(map);
template <class...> class set __KILN_ON_HOST(set);
template <class...> class unordered_map __KILN_ON_HOST(unordered_map);
template <class...> class unordered_set __KILN_ON_HOST(unordered_set);
namespace chrono {}
namespace filesystem {}
namespace this_thread {}
inline namespace literals { inline namespace chrono_literals {} inline namespace string_literals {} }
// clang-format on
using string = basic_string<char>;
using string_view = basic_string_view<char>;
using istream = basic_istream<char, char_traits<char>>;
using ostream = basic_ostream<char, char_traits<char>>;
using ifstream = basic_ifstream<char, char_traits<char>>;
using ofstream = basic_ofstream<char, char_traits<char>>;
using stringstream = basic_stringstream<char, char_traits<char>, allocator<char>>;
using ostringstream = basic_ostringstream<char, char_traits<char>, allocator<char>>;
}  // namespace std
