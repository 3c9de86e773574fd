#pragma once

#include <nvJitLink.h>

#include <string>

#include "toolkit/loaded.hpp"

#define KILN_NVJITLINK_FUNCTIONS(X) \
  X(nvJitLinkAddData)               \
  X(nvJitLinkComplete)              \
  X(nvJitLinkCreate)                \
  X(nvJitLinkDestroy)               \
  X(nvJitLinkGetErrorLog)           \
  X(nvJitLinkGetErrorLogSize)       \
  X(nvJitLinkGetInfoLog)            \
  X(nvJitLinkGetInfoLogSize)        \
  X(nvJitLinkGetLinkedCubin)        \
  X(nvJitLinkGetLinkedCubinSize)    \
  X(nvJitLinkGetLinkedPtx)          \
  X(nvJitLinkGetLinkedPtxSize)

namespace kiln::detail {

/// nvJitLink's functions, loaded at run time.
struct NvJitLink {
  SharedLibrary library;
  CudaVersion version{};
  std::string identity{};  ///< For the keys of the cache.

#define KILN_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KILN_NVJITLINK_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE

  static NvJitLink load();

  /// A function by its documented name, or null.
  void* symbol(const std::string& name) const;
};

/// Throws `ToolkitError` if there is none.
inline const NvJitLink& nvjitlink() { return Loaded<NvJitLink>::instance().get(); }

}  // namespace kiln::detail
