#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <concepts>
#include <cstdint>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "kiln/detail/cuda_types.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/object_code.hpp"

namespace kiln {

namespace detail {

template <class Handle>
struct BackendOf;
template <>
struct BackendOf<_nvrtcProgram*> : std::integral_constant<Backend, Backend::nvrtc> {};
template <>
struct BackendOf<nvJitLink*> : std::integral_constant<Backend, Backend::nvjitlink> {};
template <>
struct BackendOf<CUlinkState_st*> : std::integral_constant<Backend, Backend::driver> {};

}  // namespace detail

/// A back end's own object. It has been given its inputs and has not been run; Kiln never uses it,
/// so the caller may. It is destroyed with the last copy of this, never by the caller.
class KILN_API NativeHandle {
 public:
  Backend backend() const noexcept { return backend_; }

  /// The `nvrtcProgram`, `nvJitLinkHandle` or `CUlinkState`. Throws if it is another of them.
  template <class Handle>
  Handle get() const {
    require(detail::BackendOf<Handle>::value);
    return static_cast<Handle>(address());
  }

  /// The same pointer, unchecked. Null for nvcc, which is a program.
  void* address() const noexcept { return object_.get(); }

  /// A function of the very library that made the handle, as no other copy of it would do:
  /// `handle.function<decltype(nvrtcCompileProgram)>("nvrtcCompileProgram")`.
  template <class Function>
  Function* function(std::string_view name) const {
    return reinterpret_cast<Function*>(symbol(name));
  }

 private:
  friend detail::Access;
  NativeHandle(Backend backend, std::shared_ptr<void> object)
      : backend_{backend}, object_{std::move(object)} {}

  void require(Backend backend) const;
  void* symbol(std::string_view name) const;

  Backend backend_;
  std::shared_ptr<void> object_;
};

/// What `Program` and `Linker` have in common.
template <class T>
concept CodeProducer = requires(const T& producer, CodeType type) {
  { producer.backend() } -> std::same_as<Backend>;
  { producer.handle() } -> std::same_as<NativeHandle>;
  { producer.flags(type) } -> std::same_as<std::vector<std::string> >;
};

}  // namespace kiln

#endif
