#pragma once

#include <nvrtc.h>

#include <vector>

#include "toolkit/loaded.hpp"

#define KILN_NVRTC_FUNCTIONS(X) \
  X(nvrtcAddNameExpression)     \
  X(nvrtcCompileProgram)        \
  X(nvrtcCreateProgram)         \
  X(nvrtcDestroyProgram)        \
  X(nvrtcGetCUBIN)              \
  X(nvrtcGetCUBINSize)          \
  X(nvrtcGetErrorString)        \
  X(nvrtcGetLoweredName)        \
  X(nvrtcGetLTOIR)              \
  X(nvrtcGetLTOIRSize)          \
  X(nvrtcGetNumSupportedArchs)  \
  X(nvrtcGetProgramLog)         \
  X(nvrtcGetProgramLogSize)     \
  X(nvrtcGetPTX)                \
  X(nvrtcGetPTXSize)            \
  X(nvrtcGetSupportedArchs)     \
  X(nvrtcVersion)

namespace kiln::detail {

/// NVRTC's functions, loaded at run time.
struct Nvrtc {
  SharedLibrary library;
  CudaVersion version{};
  std::string identity{};            ///< For the keys of the cache.
  std::vector<int> architectures{};  ///< As in 90.
  int newest_standard = 20;

#define KILN_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  KILN_NVRTC_FUNCTIONS(KILN_DECLARE)
#undef KILN_DECLARE

  static Nvrtc load();
};

/// Throws `ToolkitError` if there is none.
inline const Nvrtc& nvrtc() { return Loaded<Nvrtc>::instance().get(); }

}  // namespace kiln::detail
