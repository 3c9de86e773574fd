#pragma once

#include <cstddef>
#include <string>

#include "toolkit/loaded.hpp"

namespace kiln::detail {

/// nvFatbin, loaded at run time. Its functions are declared here because toolkits before 12.4, and
/// slim ones, lack its header. Each returns 0 for success.
struct NvFatbin {
  SharedLibrary library;
  CudaVersion version{};
  std::string identity{};  ///< For the keys of the cache.

  int (*create)(void** handle, const char** options, std::size_t count) = nullptr;
  int (*destroy)(void** handle) = nullptr;
  int (*add_cubin)(void* handle, const void* code, std::size_t size, const char* arch,
                   const char* name) = nullptr;
  int (*add_ptx)(void* handle, const char* code, std::size_t size, const char* arch,
                 const char* name, const char* flags) = nullptr;
  int (*size)(void* handle, std::size_t* size) = nullptr;
  int (*get)(void* handle, void* bytes) = nullptr;
  const char* (*describe)(int result) = nullptr;

  static NvFatbin load();
};

/// Throws `ToolkitError` if there is none.
inline const NvFatbin& nvfatbin() { return Loaded<NvFatbin>::instance().get(); }

}  // namespace kiln::detail
