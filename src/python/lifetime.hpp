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

template <class Function>
auto without_gil(const Function& work) {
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

/// Marks a call that may run NVRTC or nvJitLink, and makes it interruptible. At exit the process
/// waits for such calls, so as not to unload the libraries under a daemon thread.
class CompileScope : Interruptible {
 public:
  CompileScope();
  CompileScope(const CompileScope&) = delete;
  CompileScope& operator=(const CompileScope&) = delete;
  ~CompileScope();

  /// Waits up to 30 seconds for all such calls, as the interpreter ends.
  static void wait_for_all();
  /// Resets the count in a forked child, which has none of the threads that were compiling.
  static void forget_all();
};

template <class Function>
auto compile_without_gil(const Function& work) {
  const WithoutGil released;
  const CompileScope scope;
  return work();
}

/// Runs `work` with the GIL, from any thread. It does nothing once the interpreter is ending.
void with_gil(const std::function<void()>& work) noexcept;

/// A reference that any thread may drop, at any time.
std::shared_ptr<void> share_object(nb::handle object);

/// Makes the references of `share_object` leak from now on. It runs from `atexit`: an object's
/// destructor may release the GIL, and an ending interpreter would then unwind Kiln's thread.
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

  /// The value without a copy. The reference is valid only until `close`.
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
auto method_without_gil(Member member) {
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
           "Releases this reference now. Work and objects that still need the resource keep it "
           "alive. Any later use of this object raises ClosedError.")
      .def_prop_ro("closed", &Closable<T>::is_closed, "Whether it has been closed.");
}

/// Adds `__enter__` and `__exit__`, so that a `with` block closes the object.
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
