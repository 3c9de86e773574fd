// GNU's spellings, which nvcc takes from the host's compiler.
#pragma once

#define __asm asm
#define __asm__ asm
#define __const const
#define __decltype decltype
#define __extension__
#define __null 0L
#define __signed__ signed
#define __volatile volatile
#define __typeof__(...) typename ::__kiln::__object<decltype(__VA_ARGS__)>::__type
#define __typeof(...) __typeof__(__VA_ARGS__)
#define __builtin_offsetof(type, member) __INTADDR__(&((type*)0)->member)

namespace __kiln {
// clang-format off
template <class _Type> struct __object { using __type = _Type; };
template <class _Type> struct __object<_Type&> : __object<_Type> {};
template <class _Type> struct __object<_Type&&> : __object<_Type> {};
// clang-format on
}  // namespace __kiln
