#pragma once

#if __cplusplus < 202002L
#include "kiln/detail/needs_cpp20.hpp"
#else

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "kiln/stencil.hpp"

namespace kiln {

namespace detail {
struct GradientState;
}

using NamedArrays = std::map<std::string, AnyArrayView>;

struct GradientOptions {
  /// The fields, scalars and series with respect to which it can differentiate.
  std::vector<std::string> by{};
  /// The results that can have seeds. By default all that are floating.
  std::vector<std::string> of{};
  std::int64_t steps = 1;
  Feed feed{};
  /// The most bytes for its arrays and checkpoints. By default the least with which no step is
  /// taken more than twice.
  std::optional<std::size_t> memory{};
  std::optional<Box> box{};
  std::int64_t first_step = 0;
};

/// Some steps of a stencil, as a function that changes none of its arguments, and the gradient of
/// that. The arguments must keep their values from `forward` to `backward`. Copies share it. Its
/// calls must not overlap in time on the device.
class KILN_API Gradient {
 public:
  /// A field or series that is written or fed may be left out, or have a null address; it then
  /// starts as zeros. Needs no GPU. Throws `ArgumentError`, also for too little memory.
  Gradient(const Stencil& stencil, const std::vector<StencilArgument>& arguments,
           const GradientOptions& options = {});

  /// The element and shape of each state, other written field, written series and reduction, with
  /// the strides that avoid a copy. Their addresses are null.
  NamedArrays results() const;

  /// Takes the steps, and writes any of the results. The checkpoints go to memory of its own,
  /// unless `checkpoint_bytes()` are given for them.
  void forward(StreamRef stream, const NamedArrays& results,
               DeviceSpan<std::byte> checkpoints = {}) const;

  /// Takes the gradients of a loss with respect to some results, the `seeds`, and writes its
  /// `gradients` with respect to some arguments. Each array has the shape of the result or argument
  /// that it is named for, and a reduction's seed may be a number. It can be called again.
  void backward(StreamRef stream, const std::vector<StencilArgument>& seeds,
                const NamedArrays& gradients, DeviceSpan<const std::byte> checkpoints = {}) const;

  /// The most that its arrays and checkpoints take at once, and the least `memory` that would do.
  std::size_t bytes() const noexcept;
  std::size_t least_bytes() const noexcept;
  std::size_t checkpoint_bytes() const noexcept;

  /// The adjoint of the last step, in the notation of stencils.
  std::string adjoint() const;

 private:
  detail::Shared<detail::GradientState> state_;
};

}  // namespace kiln

#endif
