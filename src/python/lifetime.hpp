#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "kiln/detail/interrupt.hpp"
#include "kiln/error.hpp"
#include "python/casters.hpp"

// The GIL, and objects that Python and C++ hold of each other.
namespace kiln::bindings {

class ClosedError : public Error {
 public:
  using Error::Error;
};

/// Releases the GIL while it lives.
class WithoutGil {
 public:
  WithoutGil() : state_{PyEval_SaveThread()} {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  PyThreadState* state_;
};

template <class Work>
auto without_gil(const Work& work) {
  const WithoutGil released;
  return work();
}

/// Lets a signal's handler in Python, such as Ctrl-C's, break off Kiln's waits while it lives.
class Interruptible : detail::InterruptScope {
 public:
  Interruptible();
};

template <class Wait>
auto interruptibly(const Wait& wait) {
  const WithoutGil released;
  const Interruptible scope;
  return wait();
}

/// Marks work in NVRTC or nvJitLink, which the process must not unload under a daemon thread.
class Compiling : Interruptible {
 public:
  Compiling();
  Compiling(const Compiling&) = delete;
  Compiling& operator=(const Compiling&) = delete;
  ~Compiling();

  /// For the interpreter's end.
  static void wait_for_all();
  /// For a forked child, which has none of the threads that were compiling.
  static void forget_all();
};

/// Runs `work` with the GIL, from any thread. It does nothing once the interpreter is ending.
void with_gil(const std::function<void()>& work) noexcept;

/// A reference that any thread may drop, at any time.
std::shared_ptr<void> share_object(nb::handle object);

/// For `atexit`. From then on such references are left to the process: an object's destructor may
/// let go of the GIL, and an ending interpreter would unwind Kiln's thread inside it.
void end_releases();

/// A C++ handle that Python can release early. All its members need the GIL.
template <class T>
class Closable {
 public:
  explicit Closable(T value) : value_{std::move(value)} {}
  Closable(Closable&& other) noexcept : value_{std::exchange(other.value_, std::nullopt)} {}
  Closable& operator=(Closable&&) = delete;
  ~Closable() { close(); }

  /// A copy, which stays valid if another thread closes this.
  T get() const { return peek(); }

  /// Valid only until it is closed.
  const T& peek() const {
    if (!value_) {
      throw ClosedError{"this kiln." +
                        nb::cast<std::string>(nb::type<Closable>().attr("__name__")) +
                        " has been closed"};
    }
    return *value_;
  }

  bool is_closed() const { return !value_; }

  void close() noexcept {
    if (std::optional<T> last = std::exchange(value_, std::nullopt)) {
      const WithoutGil released;  // A release may wait for a lock of the driver's.
      last.reset();
    }
  }

 private:
  std::optional<T> value_;
};

/// Binds a getter or method of `T` that takes no arguments, and runs it without the GIL.
template <class T, class Member>
auto unlocked(Member member) {
  return [member](const Closable<T>& self) {
    const T value = self.get();
    return interruptibly([&] { return std::invoke(member, value); });
  };
}

inline std::uintptr_t as_integer(const void* handle) {
  return reinterpret_cast<std::uintptr_t>(handle);
}

/// A class with `close` and `closed`.
template <class T>
nb::class_<Closable<T>> closable_class(nb::module_& module, const char* name, const char* doc,
                                       const auto&... extra) {
  return nb::class_<Closable<T>>{module, name, doc, nb::is_weak_referenceable{}, extra...}
      .def("close", &Closable<T>::close,
           "Lets go of it now. What still needs it keeps it; any other use is a ClosedError.")
      .def_prop_ro("closed", &Closable<T>::is_closed, "Whether it has been closed.");
}

/// Makes a `with` block close it.
template <class T>
nb::class_<Closable<T>> closed_by_with(nb::class_<Closable<T>> type) {
  return type
      .def(
          "__enter__",
          [](nb::handle_t<Closable<T>> self) {
            nb::cast<const Closable<T>&>(self).get();
            return nb::borrow(self);
          },
          nb::sig("def __enter__(self) -> typing.Self"))
      .def("__exit__", [](Closable<T>& self, const nb::args& /*error*/) { self.close(); });
}

}  // namespace kiln::bindings
