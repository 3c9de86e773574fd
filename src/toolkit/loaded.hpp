#pragma once

#include <compare>
#include <optional>
#include <string>

#include "support/fail.hpp"
#include "support/immortal.hpp"
#include "support/shared_library.hpp"

namespace kiln::detail {

struct CudaVersion {
  int major = 0;
  int minor = 0;

  /// From the form of `CUDA_VERSION`, such as 12090.
  static CudaVersion from_number(int number) { return {number / 1000, number % 1000 / 10}; }

  std::string text() const { return fmt::format("{}.{}", major, minor); }
  auto operator<=>(const CudaVersion&) const = default;
};

/// A part of CUDA, such as NVRTC or the driver, that is loaded on first use; or why it is missing.
template <class Part>
class Loaded {
 public:
  /// The outcome of the one call that the process makes to `Part::load`. Never destroyed.
  static const Loaded& instance() {
    return once([] { return Loaded{}; });
  }

  /// Null if it is missing.
  const Part* find() const { return part_ ? &*part_ : nullptr; }
  const std::string& why_missing() const { return why_missing_; }

  const Part& get() const {
    if (!part_) {
      throw ToolkitError{why_missing_};
    }
    return *part_;
  }

 private:
  Loaded() {
    try {
      part_.emplace(Part::load());
    } catch (const ToolkitError& error) {
      why_missing_ = error.what();
    }
  }

  std::optional<Part> part_;
  std::string why_missing_;
};

/// Sets `function` to `address`, which `library` must have given for `name`.
template <class Function>
void bind_function(Function*& function, void* address, const SharedLibrary& library,
                   std::string_view name) {
  if (address == nullptr) {
    fail<ToolkitError>("{} has no {}; Kiln needs CUDA 12.0 or later", library.path().native(),
                       name);
  }
  function = reinterpret_cast<Function*>(address);
}

}  // namespace kiln::detail
