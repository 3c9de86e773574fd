#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/detail/cuda_types.hpp"
#include "kiln/detail/export.hpp"
#include "kiln/detail/shared.hpp"
#include "kiln/device_span.hpp"
#include "kiln/kernel.hpp"
#include "kiln/object_code.hpp"
#include "kiln/stream_ref.hpp"

namespace kiln {

namespace detail {
class ModuleState;
}

/// One load of a cubin, PTX or fatbin, with variables of its own. It serves every context. Copies
/// share it, and dropping the last is safe with launches in flight. If nothing in that load can
/// have changed, it is kept for the next `Module` of the same code.
class KILN_API Module {
 public:
  explicit Module(const ObjectCode& code);

  /// Finds a kernel as `ObjectCode::kernel` does.
  Kernel kernel(std::string_view name) const;
  /// Sorted by name.
  std::vector<Kernel> kernels() const;

  /// A `__device__` or `__constant__` variable, by name or name expression. Each context has its
  /// own, and this is the one that kernels on `stream` see. It lasts as long as the module.
  template <class T = std::byte>
  DeviceSpan<T> variable(StreamRef stream, std::string_view name) const {
    const DeviceSpan<std::byte> bytes = variable_bytes(stream, name, sizeof(T));
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  const ObjectCode& code() const noexcept;
  /// The `CUlibrary`.
  CUlib_st* handle() const noexcept;

  bool operator==(const Module&) const = default;

 private:
  friend detail::Access;
  explicit Module(std::shared_ptr<detail::ModuleState> state) : state_{std::move(state)} {}

  DeviceSpan<std::byte> variable_bytes(StreamRef stream, std::string_view name,
                                       std::size_t element_size) const;

  detail::Shared<detail::ModuleState> state_;
};

/// How much loaded code that nothing uses is kept for the process. Until it is set,
/// `KILN_KEPT_CODE_MAX_SIZE` decides, and else it is 256 MiB.
KILN_API void set_kept_code_max_size(std::uint64_t bytes);

namespace detail {
/// The load that `Program::kernel` shares among all who ask for this code.
KILN_API Module shared_module(const ObjectCode& code);
}  // namespace detail

}  // namespace kiln

#endif
