#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <string>

#include "kiln/detail/cuda_types.hpp"
#include "kiln/detail/export.hpp"

namespace kiln {

struct MemoryInfo {
  std::size_t free = 0;
  std::size_t total = 0;
};

/// A GPU, numbered as the CUDA runtime numbers them. Making one starts no context.
class KILN_API Device {
 public:
  /// Throws `ToolkitError` if there is no GPU at all, and `ArgumentError` if there are fewer.
  explicit Device(int id);

  /// 0 where there is no driver or no GPU.
  static int count();
  /// That of the thread's current context, or device 0 if it has none.
  static Device current();

  int id() const noexcept { return id_; }
  std::string name() const;
  /// As in "sm_90".
  std::string arch() const;
  /// As in 90.
  int compute_capability() const;
  int multiprocessor_count() const;
  /// Takes any `CUdevice_attribute`.
  int attribute(int attribute) const;
  MemoryInfo memory() const;

  /// The primary context, which the CUDA runtime shares. Kiln keeps it until the process ends.
  CUctx_st* context() const;
  /// Makes `context()` the thread's current one. Kiln has no need of that, but other code may.
  void make_current() const;
  /// Waits for all work in `context()`.
  void synchronize() const;

  bool operator==(const Device&) const = default;

 private:
  int id_;
};

}  // namespace kiln

#endif
