#pragma once

#include "stencil/ir/builder.hpp"

namespace kiln::detail {

/// A number as values of a program. A real one has no imaginary part.
struct Parts {
  ir::Id real = 0;
  std::optional<ir::Id> imag{};
};

/// Writes operations on complex numbers as operations on their parts.
class ComplexBuilder {
 public:
  explicit ComplexBuilder(ir::Builder& builder) : builder_{builder} {}

  /// Nothing if the operation has no meaning for these.
  std::optional<Parts> apply(ir::Op op, const std::vector<Parts>& operands);

 private:
  /// A part, or nothing for one that is zero as it is written, as the real one of `2j` is.
  using Term = std::optional<ir::Id>;

  Term real_of(const Parts& parts) const;
  ir::Id or_zero(Term term);
  Parts join(Term real, Term imag);
  ir::Id call(std::string_view function, std::vector<ir::Id> operands);

  Term plus(Term left, Term right);
  Term minus(Term left, Term right);
  Term times(Term left, Term right);

  Parts multiply(const Parts& left, const Parts& right);
  Parts divide(const Parts& left, const Parts& right);
  Parts power(const Parts& base, std::int64_t exponent);
  Parts exponential(const Parts& parts);
  Parts square_root(const Parts& parts);

  ir::Builder& builder_;
};

}  // namespace kiln::detail
