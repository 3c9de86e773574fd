#pragma once

#include <deque>

#include "runtime/workspace.hpp"
#include "stencil/front/binding.hpp"

namespace kiln::detail {

/// The arrays that a stencil may use beside its bound ones: the caller's, and then those it
/// allocates. A prototype is an array whose type, shape and strides are wanted.
class Spares {
 public:
  /// It refers to `name` and `binding`. `width` is the cells that one instruction reads.
  Spares(const std::string& name, const Binding& binding, unsigned width,
         std::vector<AnyArrayView> given, bool may_allocate);

  /// Checks the caller's arrays against the prototypes in order, for as many as there are of both,
  /// and throws `ArgumentError` if one does not suit. Only accepted arrays are used.
  void accept(const std::vector<AnyArrayView>& prototypes);
  /// Checks the rest of the caller's arrays, each of which must suit one of `prototypes`.
  void accept_rest(const std::vector<AnyArrayView>& prototypes);

  /// Why `take` would lack an array for some prototype. Empty if it would not.
  std::string why_too_few(const std::vector<AnyArrayView>& prototypes) const;
  /// Returns an array for each prototype, and allocates those that are missing. Another call may
  /// return the same ones.
  std::vector<AnyArrayView> take(StreamRef stream, const std::vector<AnyArrayView>& prototypes);

  /// Allocates `count` elements like those of `array`, which last until `release`.
  char* allocate(StreamRef stream, const AnyArrayView& array, std::size_t count);

  /// Throws if a reset of the device has taken away what it has allocated.
  void require_usable() const;
  /// Records that the work just put on `stream` uses the allocated arrays.
  void note_use(StreamRef stream);
  bool can_reuse_on(StreamRef stream) const { return detail::can_reuse_on(workspaces_, stream); }
  std::size_t allocated_bytes() const { return bytes_of(workspaces_); }
  /// Frees the allocated arrays, and keeps the caller's.
  void release();

 private:
  void accept_next(const AnyArrayView& prototype);
  /// For each prototype, the place of a matching array in `pool_`, or `pool_.size()` if there is
  /// none.
  std::vector<std::size_t> match(const std::vector<AnyArrayView>& prototypes) const;

  const std::string& name_;
  const Binding& binding_;
  unsigned width_;
  std::vector<AnyArrayView> given_;
  bool may_allocate_;
  std::size_t accepted_ = 0;
  std::vector<AnyArrayView> pool_;  ///< Those accepted, and then those allocated.
  std::optional<Device> device_;
  std::deque<Workspace> workspaces_;
};

}  // namespace kiln::detail
