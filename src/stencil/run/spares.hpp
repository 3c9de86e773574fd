#pragma once

#include <deque>

#include "runtime/workspace.hpp"
#include "stencil/front/binding.hpp"

namespace kiln::detail {

/// The arrays that a stencil may use beside its own: the caller's, and then those it allocates.
/// A model is an array whose type, shape and strides are wanted.
class Spares {
 public:
  /// It refers to `name` and `binding`. `width` is the cells that one instruction reads.
  Spares(const std::string& name, const Binding& binding, unsigned width,
         std::vector<AnyArrayView> given, bool may_allocate);

  /// Throws `ArgumentError` unless each of the caller's arrays suits the model in its place, for as
  /// many as there are of both. Only those that have passed are used.
  void accept(const std::vector<AnyArrayView>& models);
  /// The same for the rest of the caller's arrays, each of which must suit one of `models`.
  void accept_rest(const std::vector<AnyArrayView>& models);

  /// Why it cannot give an array for each. Empty if it can.
  std::string why_too_few(const std::vector<AnyArrayView>& models) const;
  /// One array for each. Another call may give the same ones.
  std::vector<AnyArrayView> take(StreamRef stream, const std::vector<AnyArrayView>& models);

  /// Room for `count` elements like those of `array`, which lasts as long as this does.
  char* allocate(StreamRef stream, const AnyArrayView& array, std::size_t count);

  /// Throws if a reset of the device has taken away what it has allocated.
  void require_usable() const;
  /// Says that the work just put on `stream` uses what it has allocated.
  void note_use(StreamRef stream);
  bool can_go_on(StreamRef stream) const { return detail::can_go_on(workspaces_, stream); }
  std::size_t allocated_bytes() const { return bytes_of(workspaces_); }
  /// Lets go of what it has allocated.
  void release();

 private:
  void accept_next(const AnyArrayView& model);
  /// For each model its place in `pool_`, or the size of that.
  std::vector<std::size_t> match(const std::vector<AnyArrayView>& models) const;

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
