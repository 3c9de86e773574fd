#pragma once

#include "stencil/run/stencil_state.hpp"

namespace kiln::detail {

/// Copies and sums whole arrays of any strides, on a stream.
class ArrayWork {
 public:
  /// It compiles its kernels as `stencil` does.
  ArrayWork(StencilState& stencil, StreamRef stream) : stencil_{stencil}, stream_{stream} {}

  /// It converts the elements, and does nothing if the two are one.
  void assign(const AnyArrayView& from, const AnyArrayView& to) const;
  void clear(const AnyArrayView& array) const;
  /// Adds floats or doubles to `to`, whose axes of stride 0 get their sums. It spoils `terms`.
  void add_up(AnyArrayView terms, AnyArrayView to) const;
  /// One step of a derived stencil.
  void run(const std::string& text, std::vector<StencilArgument> arguments,
           StencilOptions options = {}, std::optional<Box> box = {}) const;

  StreamRef stream() const { return stream_; }

 private:
  StencilState& stencil_;
  StreamRef stream_;
};

}  // namespace kiln::detail
