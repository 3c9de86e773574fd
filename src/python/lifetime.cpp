#include "python/lifetime.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace kiln::bindings {
namespace {

using namespace std::chrono_literals;

std::atomic<int> compiles{0};
std::atomic<int> releases_under_way{0};
std::atomic<bool> are_releases_over{false};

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

void wait_until_none(const std::atomic<int>& count, std::chrono::seconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (count > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(1ms);
  }
}

/// Runs Python's pending signal handlers, and throws what they raise. Only the main thread has
/// them.
void raise_pending_signal() {
  std::exception_ptr error;
  if (::gettid() == ::getpid()) {
    with_gil([&] {
      if (PyErr_CheckSignals() != 0) {
        error = std::make_exception_ptr(nb::python_error{});
      }
    });
  }
  if (error) {
    std::rethrow_exception(error);
  }
}

}  // namespace

Interruptible::Interruptible() : InterruptScope{raise_pending_signal} {}

WithoutGil::~WithoutGil() {
  acquire_or_sleep([&] { PyEval_RestoreThread(state_); });
}

CompileScope::CompileScope() { ++compiles; }

CompileScope::~CompileScope() { --compiles; }

void CompileScope::wait_for_all() { wait_until_none(compiles, 30s); }

void CompileScope::forget_all() { compiles = releases_under_way = 0; }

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
  return {object.inc_ref().ptr(), [](PyObject* held) {
            ++releases_under_way;
            if (!are_releases_over) {
              with_gil([held] { Py_DECREF(held); });
            }
            --releases_under_way;
          }};
}

void end_releases() {
  are_releases_over = true;
  const WithoutGil released;
  wait_until_none(releases_under_way, 1s);
}

}  // namespace kiln::bindings
