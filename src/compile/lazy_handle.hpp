#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "kiln/backend.hpp"
#include "support/access.hpp"

namespace kiln::detail {

/// A handle to `owner->get()` that keeps `owner` alive.
template <class Owner>
NativeHandle make_handle(Backend backend, const std::shared_ptr<Owner>& owner) {
  return Access::make<NativeHandle>(backend, std::shared_ptr<void>{owner, owner->get()});
}

/// A handle that is made once, on first request.
class LazyHandle {
 public:
  template <class Make>
  NativeHandle get(Make make) {
    const std::scoped_lock lock{mutex_};
    if (!handle_) {
      handle_ = make();
    }
    return *handle_;
  }

 private:
  std::mutex mutex_;
  std::optional<NativeHandle> handle_;
};

}  // namespace kiln::detail
