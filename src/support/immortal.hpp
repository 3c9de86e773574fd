#pragma once

namespace kiln::detail {

/// The process's one `T`. It is never destroyed, because the destructors of a host's static
/// objects may need it after ours have run.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace kiln::detail
