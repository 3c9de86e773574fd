#pragma once

#include <cstddef>
#include <string_view>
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
struct ModuleState;
}

/// One load of a cubin, PTX or fatbin, with variables of its own. It serves every context. Copies
/// share it, and dropping the last is safe with launches in flight.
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
  DeviceSpan<std::byte> variable_bytes(StreamRef stream, std::string_view name,
                                       std::size_t element_size) const;

  detail::Shared<detail::ModuleState> state_;
};

}  // namespace kiln
