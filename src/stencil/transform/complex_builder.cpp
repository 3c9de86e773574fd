#include "stencil/transform/complex_builder.hpp"

namespace kiln::detail {

using ir::Id;
using ir::Op;

ComplexBuilder::Term ComplexBuilder::real_of(const ComplexParts& parts) const {
  const ir::Value& real = builder_[parts.real];
  return real.op == Op::number && real.number == 0 ? Term{} : parts.real;
}

Id ComplexBuilder::or_zero(Term term) {
  return term ? builder_.add(Op::to_real, {*term}) : builder_.number(0);
}

ComplexParts ComplexBuilder::join(Term real, Term imag) {
  const Id first = or_zero(real);
  return {first, or_zero(imag)};
}

Id ComplexBuilder::call(std::string_view function, std::vector<Id> operands) {
  return builder_.add(ir::find_function(function).value_or(Op::abs), std::move(operands));
}

ComplexBuilder::Term ComplexBuilder::plus(Term left, Term right) {
  return left && right ? builder_.add(Op::add, {*left, *right}) : left ? left : right;
}

ComplexBuilder::Term ComplexBuilder::minus(Term left, Term right) {
  return !right ? left
         : left ? builder_.add(Op::subtract, {*left, *right})
                : builder_.add(Op::negate, {*right});
}

ComplexBuilder::Term ComplexBuilder::times(Term left, Term right) {
  return left && right ? builder_.add(Op::multiply, {*left, *right}) : Term{};
}

ComplexParts ComplexBuilder::multiply(const ComplexParts& left, const ComplexParts& right) {
  const std::array products{times(real_of(left), real_of(right)), times(left.imag, right.imag),
                            times(real_of(left), right.imag), times(left.imag, real_of(right))};
  const Term real = minus(products[0], products[1]);
  return join(real, plus(products[2], products[3]));
}

// The divisor is scaled first, as its square could overflow.
ComplexParts ComplexBuilder::divide(const ComplexParts& left, const ComplexParts& right) {
  const auto over = [&](Id dividend, Id divisor) {
    return builder_.add(Op::divide, {dividend, divisor});
  };
  const auto both_over = [&](const ComplexParts& parts, Id divisor) {
    return ComplexParts{over(parts.real, divisor), over(or_zero(parts.imag), divisor)};
  };
  if (!right.imag) {
    return both_over(left, right.real);
  }
  const Id scale = builder_.add(
      Op::max, {builder_.add(Op::abs, {right.real}), builder_.add(Op::abs, {*right.imag})});
  const ComplexParts scaled = both_over(right, scale);
  const ComplexParts conjugate{scaled.real, minus({}, scaled.imag)};
  const Id divisor = multiply(right, conjugate).real;
  return both_over(multiply(left, conjugate), divisor);
}

ComplexParts ComplexBuilder::power(const ComplexParts& base, std::int64_t exponent) {
  ComplexParts product = exponent == 0 ? join(builder_.number(1), {}) : base;
  for (std::int64_t count = 1; count < std::abs(exponent); ++count) {
    product = multiply(product, base);
  }
  return exponent < 0 ? divide({builder_.number(1)}, product) : product;
}

ComplexParts ComplexBuilder::exponential(const ComplexParts& parts) {
  const Id angle = or_zero(parts.imag);
  const ComplexParts turn{call("cos", {angle}), call("sin", {angle})};
  return real_of(parts) ? multiply({call("exp", {parts.real})}, turn) : turn;
}

// The greater part of the root comes from a sum and the lesser from that, so nothing cancels.
ComplexParts ComplexBuilder::square_root(const ComplexParts& parts) {
  const Id imag = or_zero(parts.imag);
  const Id zero = builder_.number(0);
  const auto half_of = [&](Id value) {
    return builder_.add(Op::multiply, {value, builder_.number(0.5)});
  };
  const Id greater =
      call("sqrt", {builder_.add(Op::add, {half_of(call("hypot", {parts.real, imag})),
                                           half_of(builder_.add(Op::abs, {parts.real}))})});
  const Id lesser = builder_.add(
      Op::select,
      {greater, builder_.add(Op::divide, {half_of(builder_.add(Op::abs, {imag})), greater}), zero});
  const Id is_left = builder_.add(Op::less, {parts.real, zero});
  return {builder_.add(Op::select, {is_left, lesser, greater}),
          call("copysign", {builder_.add(Op::select, {is_left, greater, lesser}), imag})};
}

std::optional<ComplexParts> ComplexBuilder::apply(Op op,
                                                  const std::vector<ComplexParts>& operands) {
  const ComplexParts& first = operands.front();
  const ComplexParts& last = operands.back();
  switch (op) {
    case Op::imaginary: return join({}, first.real);
    case Op::real: return ComplexParts{first.real};
    case Op::imag: return ComplexParts{or_zero(first.imag)};
    case Op::conj: return ComplexParts{first.real, minus({}, first.imag)};
    case Op::abs: return ComplexParts{call("hypot", {first.real, or_zero(first.imag)})};
    case Op::negate: return multiply({builder_.number(-1)}, first);
    case Op::to_real: return first;
    case Op::multiply: return multiply(first, last);
    case Op::divide: return divide(first, last);
    case Op::power: return power(first, builder_[last.real].whole);
    case Op::select:
      return first.imag ? std::nullopt
                        : std::optional{ComplexParts{
                              builder_.add(op, {first.real, or_zero(operands[1].real), last.real}),
                              builder_.add(op, {first.real, or_zero(operands[1].imag),
                                                or_zero(last.imag)})}};
    case Op::add:
    case Op::sum:
    case Op::subtract: break;
    default:
      return op == ir::find_function("exp")    ? std::optional{exponential(first)}
             : op == ir::find_function("sqrt") ? std::optional{square_root(first)}
                                               : std::nullopt;
  }
  Term real = real_of(first);
  Term imag = first.imag;
  for (const ComplexParts& term : std::span{operands}.subspan(1)) {
    real = op == Op::subtract ? minus(real, real_of(term)) : plus(real, real_of(term));
    imag = op == Op::subtract ? minus(imag, term.imag) : plus(imag, term.imag);
  }
  return join(real, imag);
}

}  // namespace kiln::detail
