#pragma once

#include "stencil/run/stencil_state.hpp"

namespace kiln::detail {

/// Copies and sums whole arrays of any strides, on a stream.
class ArrayWork {
 public:
  /// The kernels are compiled with the settings of `stencil`.
  ArrayWork(StencilState& stencil, StreamRef stream) : stencil_{stencil}, stream_{stream} {}

  /// Copies `from` to `to`, converting the elements. Does nothing if they are the same array.
  void assign(const AnyArrayView& from, const AnyArrayView& to) const;
  void clear(const AnyArrayView& array) const;
  /// Adds floats or doubles to `to`, summing along its axes of stride 0. It overwrites `terms`.
  void add_up(AnyArrayView terms, AnyArrayView to) const;
  /// Runs one step of the stencil `text`.
  void run(const std::string& text, std::vector<StencilArgument> arguments,
           StencilOptions options = {}, std::optional<Box> box = {}) const;

  StreamRef stream() const { return stream_; }

 private:
  StencilState& stencil_;
  StreamRef stream_;
};

}  // namespace kiln::detail
