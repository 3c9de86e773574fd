#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <optional>
#include <string>

#include "kiln/detail/export.hpp"
#include "kiln/signature.hpp"

namespace kiln {

/// What a kernel's machine code uses.
struct Resources {
  int registers = 0;              ///< For each thread.
  std::size_t shared_memory = 0;  ///< Static bytes for each block.
  std::size_t local_memory = 0;   ///< Bytes of stack for each thread.

  bool operator==(const Resources&) const = default;
};

/// What is known of a kernel without a GPU.
struct KernelInfo {
  std::string name{};          ///< As in "lib::saxpy<float>".
  std::string lowered_name{};  ///< The symbol.
  Signature signature{};
  std::optional<Resources> resources{};  ///< Known for a cubin.

  bool operator==(const KernelInfo&) const = default;
};

/// As in "saxpy<float>(float, const float*, float*, int)".
KILN_API std::string to_string(const KernelInfo& kernel);

}  // namespace kiln

#endif
