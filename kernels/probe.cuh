// Appended to a program to learn its kernels' parameter types, which come back spelled in the
// lowered names of `__kiln_probe`. It adds no code. It is C++11, and uses reserved names alone,
// because the program's macros are still in force.

#pragma nv_diag_suppress 177, 1215, 1444, 20199, 20200, 20201  // Unused, or deprecated.

template <class>
__global__ void __kiln_probe();

// The values are those of kiln::TypeKind.
template <int __kiln_value>
struct __kiln_is {
  enum { __kiln_kind = __kiln_value };
};
template <class __kiln_T>
struct __kiln_integer : __kiln_is<(__kiln_T(-1) > __kiln_T(1)) ? 4 : 3>{};

// clang-format off
template <class __kiln_T, bool = __is_enum(__kiln_T)> struct __kiln_type : __kiln_is<7> {};
template <class __kiln_T> struct __kiln_type<__kiln_T, true> : __kiln_type<__underlying_type(__kiln_T)> {};
template <class __kiln_T> struct __kiln_type<__kiln_T*, false> : __kiln_is<8> {};
template <> struct __kiln_type<void> : __kiln_is<1> {};
template <> struct __kiln_type<bool> : __kiln_is<2> {};
template <> struct __kiln_type<char> : __kiln_integer<char> {};
template <> struct __kiln_type<signed char> : __kiln_is<3> {};
template <> struct __kiln_type<short> : __kiln_is<3> {};
template <> struct __kiln_type<int> : __kiln_is<3> {};
template <> struct __kiln_type<long> : __kiln_is<3> {};
template <> struct __kiln_type<long long> : __kiln_is<3> {};
template <> struct __kiln_type<unsigned char> : __kiln_is<4> {};
template <> struct __kiln_type<unsigned short> : __kiln_is<4> {};
template <> struct __kiln_type<unsigned> : __kiln_is<4> {};
template <> struct __kiln_type<unsigned long> : __kiln_is<4> {};
template <> struct __kiln_type<unsigned long long> : __kiln_is<4> {};
template <> struct __kiln_type<float> : __kiln_is<5> {};
template <> struct __kiln_type<double> : __kiln_is<5> {};
// clang-format on

// A type's code is 2^48 * alignment + 32 * size + 16 * const + kind. An incomplete type has neither
// size nor alignment.
template <class __kiln_T, class = void>
struct __kiln_code {
  enum : unsigned long { __kiln_value = __kiln_type<__kiln_T>::__kiln_kind };
};
template <class __kiln_T>
struct __kiln_code<__kiln_T, decltype(void(sizeof(__kiln_T)))> {
  enum : unsigned long {
    __kiln_value =
        (1ul << 48) * alignof(__kiln_T) + 32 * sizeof(__kiln_T) + __kiln_type<__kiln_T>::__kiln_kind
  };
};

template <class __kiln_T>
struct __kiln_pointee {
  enum : unsigned long { __kiln_value = __kiln_code<__kiln_T>::__kiln_value };
};
template <class __kiln_T>
struct __kiln_pointee<const __kiln_T> {
  enum : unsigned long { __kiln_value = __kiln_code<__kiln_T>::__kiln_value + 16 };
};
template <class __kiln_T>
struct __kiln_pointee<volatile __kiln_T> : __kiln_pointee<__kiln_T> {};
template <class __kiln_T>
struct __kiln_pointee<const volatile __kiln_T> : __kiln_pointee<const __kiln_T> {};

// The elements of a kiln::StridedView.
template <class __kiln_T, class = void>
struct __kiln_elements {
  enum : unsigned long { __kiln_value = 0 };
};
template <class __kiln_T>
struct __kiln_elements<__kiln_T, decltype(void(sizeof(typename __kiln_T::__kiln_viewed*)))>
    : __kiln_pointee<typename __kiln_T::__kiln_viewed> {};

template <class __kiln_T>
struct __kiln_parameter {
  enum : unsigned long {
    __kiln_own = __kiln_code<__kiln_T>::__kiln_value,
    __kiln_target = __kiln_elements<__kiln_T>::__kiln_value
  };
};
template <class __kiln_T>
struct __kiln_parameter<__kiln_T*> {
  enum : unsigned long {
    __kiln_own = __kiln_code<void*>::__kiln_value,
    __kiln_target = __kiln_pointee<__kiln_T>::__kiln_value
  };
};
template <class __kiln_T>
struct __kiln_parameter<__kiln_T&> : __kiln_parameter<__kiln_T*> {};
template <class __kiln_T>
struct __kiln_parameter<__kiln_T&&> : __kiln_parameter<__kiln_T*> {};

template <unsigned long...>
struct __kiln_codes;

template <class... __kiln_T>
struct __kiln_kernel {
  typedef void __kiln_types(__kiln_T...);
  typedef __kiln_codes<__kiln_parameter<__kiln_T>::__kiln_own...,
                       __kiln_parameter<__kiln_T>::__kiln_target...>
      __kiln_layout;
};

template <class... __kiln_T>
__device__ __kiln_kernel<__kiln_T...> __kiln_describe(void (*)(__kiln_T...), int);
// A name expression may name a variable.
struct __kiln_absent;
__device__ __kiln_kernel<__kiln_absent*> __kiln_describe(const volatile void*, long);

// nvcc gives no lowered names, so there each kernel's body is replaced by a call of this.
template <class>
__device__ __attribute__((noinline)) void __kiln_report() {
  asm volatile("pmevent 0;");
}
template <class... __kiln_T>
__device__ __attribute__((always_inline)) inline void __kiln_report_kernel(void (*)(__kiln_T...)) {
  __kiln_report<typename __kiln_kernel<__kiln_T...>::__kiln_types>();
  __kiln_report<typename __kiln_kernel<__kiln_T...>::__kiln_layout>();
}

// A kernel that was seen in the text may not exist, so its probe declares a function of the same
// name to fall back on, and names `__kiln_probe<void>` if that is all that there is.
template <class... __kiln_T>
__device__ constexpr auto __kiln_select(void (*__kiln_found)(__kiln_T...), int)
    -> void (*)(__kiln_T...) {
  return __kiln_found;
}
__device__ constexpr auto __kiln_select(int (*)(__kiln_absent*), long) -> void (*)() {
  return __kiln_probe<void>;
}

// Instantiates here what a name expression will, so that a failure names the probe at fault.
#define __KILN_CHECK(key, ...) \
  typedef decltype(::__kiln_describe(__VA_ARGS__, 0))::__kiln_layout key;
#define __KILN_FALLBACK(key, name)       \
  namespace key##fallback {              \
    __device__ int name(__kiln_absent*); \
  }
#define __KILN_ADDRESS(key, ...)                                                            \
  namespace key {                                                                           \
  using namespace ::key##fallback;                                                          \
  __device__ constexpr auto __kiln_address() -> decltype(::__kiln_select(__VA_ARGS__, 0)) { \
    return ::__kiln_select(__VA_ARGS__, 0);                                                 \
  }                                                                                         \
  __KILN_CHECK(__kiln_checked, __kiln_address())                                            \
  }
