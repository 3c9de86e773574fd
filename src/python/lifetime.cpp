#include "python/lifetime.hpp"

#include <atomic>
#include <chrono>
#include <thread>

namespace kiln::bindings {
namespace {

using namespace std::chrono_literals;

std::atomic<int> compiles{0};

/// An interpreter that is ending unwinds any other thread that asks for the GIL, which a destructor
/// would turn into an abort. Such a thread sleeps instead, as it does from Python 3.14 on.
template <class Acquire>
void acquire_or_sleep(Acquire acquire) noexcept {
  try {
    acquire();
  } catch (...) {
    while (true) {
      std::this_thread::sleep_for(1h);
    }
  }
}

}  // namespace

WithoutGil::~WithoutGil() {
  acquire_or_sleep([&] { PyEval_RestoreThread(state_); });
}

Compiling::Compiling() { ++compiles; }

Compiling::~Compiling() { --compiles; }

void Compiling::wait_for_all() {
  const auto deadline = std::chrono::steady_clock::now() + 30s;
  while (compiles > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
}

void with_gil(const std::function<void()>& work) noexcept {
  if (Py_IsInitialized() == 0) {
    return;
  }
  acquire_or_sleep([&] {
    const PyGILState_STATE state = PyGILState_Ensure();
    try {
      work();
    } catch (nb::python_error& error) {
      error.discard_as_unraisable("a callback from Kiln");
    }
    PyGILState_Release(state);
  });
}

std::shared_ptr<void> share_object(nb::handle object) {
  return {object.inc_ref().ptr(), [](PyObject* held) { with_gil([held] { Py_DECREF(held); }); }};
}

}  // namespace kiln::bindings
