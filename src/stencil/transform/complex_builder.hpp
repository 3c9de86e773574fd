#pragma once

#include "stencil/ir/builder.hpp"

namespace kiln::detail {

/// The values that hold a number's real and imaginary parts. A real number has no `imag`.
struct ComplexParts {
  ir::Id real = 0;
  std::optional<ir::Id> imag{};
};

/// Writes operations on complex numbers as operations on their parts.
class ComplexBuilder {
 public:
  explicit ComplexBuilder(ir::Builder& builder) : builder_{builder} {}

  /// Nothing if the operation is not defined for these operands.
  std::optional<ComplexParts> apply(ir::Op op, const std::vector<ComplexParts>& operands);

 private:
  /// A part, or nothing for one that is zero as it is written, as the real one of `2j` is.
  using Term = std::optional<ir::Id>;

  Term real_of(const ComplexParts& parts) const;
  ir::Id or_zero(Term term);
  ComplexParts join(Term real, Term imag);
  ir::Id call(std::string_view function, std::vector<ir::Id> operands);

  Term plus(Term left, Term right);
  Term minus(Term left, Term right);
  Term times(Term left, Term right);

  ComplexParts multiply(const ComplexParts& left, const ComplexParts& right);
  ComplexParts divide(const ComplexParts& left, const ComplexParts& right);
  ComplexParts power(const ComplexParts& base, std::int64_t exponent);
  ComplexParts exponential(const ComplexParts& parts);
  ComplexParts square_root(const ComplexParts& parts);

  ir::Builder& builder_;
};

}  // namespace kiln::detail
