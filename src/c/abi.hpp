#pragma once

#include <span>
#include <string>

#include "kiln/error.hpp"
#include "kiln/kernel.hpp"
#include "kiln/kiln.h"

// NOLINTNEXTLINE(readability-identifier-naming)
struct kiln_kernel {
  kiln::Kernel value;
};

// What the functions of the C API share: checks of their arguments, and the conversion of
// exceptions to status codes.
namespace kiln::c {

/// Records the exception that is being handled as the thread's last failure, and returns its
/// status.
kiln_status record_failure() noexcept;

template <class Function>
kiln_status guarded(const Function& work) noexcept {
  try {
    work();
    return KILN_OK;
  } catch (...) {
    return record_failure();
  }
}

/// Throws `ArgumentError`, with the message `what` followed by `why_not`.
[[noreturn, gnu::cold]] void refuse(const char* what, const std::string& why_not);

template <class T>
T* required(T* pointer, const char* what) {
  if (pointer == nullptr) [[unlikely]] {
    refuse(what, "is null");
  }
  return pointer;
}

template <class T>
std::span<T> required(T* items, std::size_t count, const char* what) {
  return {count > 0 ? required(items, what) : items, count};
}

/// Sets `*output` to a new handle of what `make` gives, or to null.
template <class Handle, class Make>
kiln_status create_handle(Handle** output, const Make& make) noexcept {
  Handle* made = nullptr;
  const kiln_status status = guarded([&] {
    required(output, "the place for the result");
    made = new Handle{make()};  // NOLINT(bugprone-unhandled-exception-at-new): it is guarded.
  });
  if (output != nullptr) {
    *output = made;
  }
  return status;
}

/// Throws unless the struct at `given` has at least `known` bytes, and zeros in any more.
void check_other_size(const std::size_t* given, std::size_t known, const char* what);

/// Checks a struct's `size` field. One from a later header may have more fields, if they are zero.
/// No release has had fewer so far.
template <class Struct>
const Struct& read_sized(const Struct* given, const char* what) {
  if (given->size != sizeof(Struct)) [[unlikely]] {
    check_other_size(&given->size, sizeof(Struct), what);
  }
  return *given;
}

inline void check_flags(std::uint64_t flags, std::uint64_t allowed, const char* what) {
  if ((flags & ~allowed) != 0) [[unlikely]] {
    refuse(what, "has flags that do not apply to it: " + std::to_string(flags & ~allowed));
  }
}

}  // namespace kiln::c
