#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "fake_driver/fake_driver.hpp"

struct CUctx_st {
  int device;
  unsigned long long id = 0;  ///< 0 from a reset until it is retained again.
  bool is_green = false;
};

struct CUstream_st {
  CUcontext context;
  unsigned flags = 0;
  int priority = 0;
  cuuint64_t capture = 0;
  CUgraph graph = nullptr;
  static inline unsigned long long last_id = 1ULL << 32;
  unsigned long long id = ++last_id;
};

struct CUkern_st {
  std::string symbol;
  const void* image;
  std::array<std::map<int, int>, 2> attributes{};  ///< By device.
};

namespace fake {

std::recursive_mutex& mutex();
/// Counts a handle in or out of `live_objects`.
void track(int change);
/// Records a call. Returns the failure planned for it, or that it lacks a context that it needs.
CUresult enter(const char* name, bool needs_context);
bool add_function(const char* name, void* address);

inline bool is_default(CUstream stream) { return reinterpret_cast<std::size_t>(stream) <= 2; }
inline CUcontext context_of(CUstream stream) {
  return is_default(stream) ? current_context() : stream->context;
}

template <class Body, bool needs_context, class... Parameters>
bool define(const char* name, CUresult (Body::* /*call*/)(Parameters...) const) {
  static const char* const own_name = name;
  CUresult (*const function)(Parameters...) = [](Parameters... arguments) {
    const std::scoped_lock lock{mutex()};
    const CUresult result = enter(own_name, needs_context);
    return result != CUDA_SUCCESS ? result : Body{}(arguments...);
  };
  return add_function(name, reinterpret_cast<void*>(function));
}

/// Makes `body` the driver's function `name`.
template <class Body>
void anywhere(const char* name, Body /*body*/) {
  define<Body, false>(name, &Body::operator());
}

/// The same for a function that fails unless a context is current.
template <class Body>
void in_context(const char* name, Body /*body*/) {
  define<Body, true>(name, &Body::operator());
}

template <class T>
CUresult give(T* out, std::type_identity_t<T> value) {
  *out = value;
  return CUDA_SUCCESS;
}

template <class T>
CUresult create(T** out, T object) {
  track(1);
  return give(out, new T{std::move(object)});
}

template <class T>
CUresult destroy(T* object) {
  track(-1);
  delete object;
  return CUDA_SUCCESS;
}

void define_devices();
void define_streams();
void define_memory();
void define_kernels();

}  // namespace fake
