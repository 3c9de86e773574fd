#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "toolkit/loaded.hpp"

namespace kiln::detail {

/// The nvcc that was installed with the loaded NVRTC.
struct Nvcc {
  std::filesystem::path path;
  CudaVersion version{};
  std::string identity{};  ///< For the cache.

  static Nvcc load();
};

/// Throws `ToolkitError` if there is none.
inline const Nvcc& nvcc() { return Loaded<Nvcc>::instance().get(); }

/// The compiler whose preprocessor and headers nvcc uses.
struct HostCompiler {
  std::filesystem::path path;
  CudaVersion version{};
  std::string identity{};  ///< For the cache, with the variables that steer it or nvcc.

  /// What nvcc runs unless a flag names another.
  static std::string default_name();
  /// Throws `ToolkitError`.
  static HostCompiler find(const std::string& name);
};

/// The library that kernels need in order to launch kernels. Throws `ToolkitError`.
std::filesystem::path device_runtime_library();

}  // namespace kiln::detail
