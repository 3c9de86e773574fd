#pragma once

#include <memory>
#include <optional>

#include "compile/compiler_use.hpp"
#include "kiln/backend.hpp"
#include "support/access.hpp"
#include "support/fork.hpp"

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
      const CompilerUse use;
      handle_ = make();
    }
    return *handle_;
  }

 private:
  LongMutex mutex_;
  std::optional<NativeHandle> handle_;
};

}  // namespace kiln::detail
