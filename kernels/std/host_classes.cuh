// What every host-only C++ header declares. The classes stay incomplete, so host functions can be
// declared with them, and code that depends on their size or members is refused.
#pragma once

#include <__kiln/cstddef>

namespace std {
// clang-format off
template <class> struct char_traits;
template <class> class allocator;
template <class> struct hash;
template <class _Char, class = char_traits<_Char>, class = allocator<_Char>> class basic_string;
template <class _Char, class = char_traits<_Char>> class basic_string_view;
template <class, class> class basic_istream;
template <class, class> class basic_ostream;
template <class, class> class basic_ifstream;
template <class, class> class basic_ofstream;
template <class, class, class> class basic_stringstream;
template <class, class, class> class basic_ostringstream;
template <class _Type, class = allocator<_Type>> class vector;
template <class...> class deque;
template <class...> class list;
template <class...> class map;
template <class...> class set;
template <class...> class unordered_map;
template <class...> class unordered_set;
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
