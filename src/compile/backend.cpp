#include "kiln/backend.hpp"

#include "toolkit/driver.hpp"
#include "toolkit/nvjitlink.hpp"
#include "toolkit/nvrtc.hpp"

namespace kiln {

using namespace detail;

std::string_view to_string(Backend backend) noexcept {
  switch (backend) {
    case Backend::nvrtc: return "nvrtc";
    case Backend::nvjitlink: return "nvjitlink";
    case Backend::nvcc: return "nvcc";
    case Backend::driver: break;
  }
  return "driver";
}

void NativeHandle::require(Backend backend) const {
  if (backend != backend_) {
    fail("this is a handle of {}, not of {}; check backend() first", to_string(backend_),
         to_string(backend));
  }
}

void* NativeHandle::symbol(std::string_view name) const {
  const std::string text{name};
  void* address = nullptr;
  switch (backend_) {
    case Backend::nvrtc: address = nvrtc().library.symbol(text); break;
    case Backend::nvjitlink: address = nvjitlink().symbol(text); break;
    case Backend::driver: address = driver().symbol(text.c_str(), 12000); break;
    case Backend::nvcc: break;
  }
  if (address == nullptr) {
    fail("{} has no function named {}", to_string(backend_), name);
  }
  return address;
}

}  // namespace kiln
