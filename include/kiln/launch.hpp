#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <array>
#include <span>

#include "kiln/argument_list.hpp"
#include "kiln/detail/argument.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/kernel.hpp"
#include "kiln/launch_config.hpp"
#include "kiln/stream_ref.hpp"

namespace kiln {

namespace detail {

/// `addresses` is room for one pointer an argument.
KILN_API void launch(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                     std::span<Argument> arguments, void** addresses);

}  // namespace detail

/// Puts `kernel` on `stream`, from any thread, after checking the arguments against its signature.
///
/// A pointer parameter takes a `Buffer`, `DeviceSpan`, `PinnedBuffer`, contiguous `ArrayView` or
/// pointer of its element type, or of a vector type's numbers; `void*`, `std::byte`, `CUdeviceptr`
/// and `reinterpret` go with any. A `StridedView` takes any `ArrayView`. Numbers convert as in a
/// C++ call, except that an integer parameter takes no floating value and none outside its range. A
/// struct must have the parameter's size. Throws `ArgumentError` for these, and for a `config`
/// beyond the device's or the kernel's limits.
template <class... Arguments>
void launch(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
            const Arguments&... arguments) {
  std::array<detail::Argument, sizeof...(Arguments)> packed{detail::make_argument(arguments)...};
  std::array<void*, sizeof...(Arguments)> addresses;
  detail::launch(stream, config, kernel, packed, addresses.data());
}

KILN_API void launch(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                     const ArgumentList& arguments);

/// Takes the address of each argument, as `cuLaunchKernel` does, and checks none of them.
KILN_API void launch_unchecked(StreamRef stream, const LaunchConfig& config, const Kernel& kernel,
                               void* const* arguments);

}  // namespace kiln

#endif
