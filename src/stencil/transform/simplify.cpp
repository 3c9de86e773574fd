#include "stencil/transform/simplify.hpp"

#include <algorithm>

#include "stencil/ir/builder.hpp"

namespace kiln::detail {
namespace {

using ir::Builder;
using ir::Id;
using ir::Op;
using ir::Value;

/// The read of a field in one term of a long sum.
const Value& field_in(const Builder& builder, Id term) {
  const auto without_sign = [&](Id id) {
    while (builder[id].op == Op::negate) {
      id = builder[id].operands[0];
    }
    return id;
  };
  const Value& product = builder[without_sign(term)];
  if (product.op != Op::multiply) {
    return product;
  }
  const Value& left = builder[without_sign(product.operands[0])];
  const bool is_weight = !left.varies || left.op == Op::temporary;
  return is_weight ? builder[without_sign(product.operands[1])] : left;
}

Id add_in_order(Builder& builder, std::vector<Id> terms, const std::array<std::size_t, 3>& axes) {
  const auto is_floating = [&](Id term) {
    const Value& read = field_in(builder, term);
    return (read.op == Op::read ? builder[read.operands[0]] : read).type == ir::ValueType::real;
  };
  if (std::ranges::all_of(terms, is_floating)) {
    std::ranges::stable_sort(terms, {}, [&](Id term) {
      const ir::Offset& offset = field_in(builder, term).offset;
      return ir::Offset{offset[axes[2]], offset[axes[1]], offset[axes[0]]};
    });
  }
  Id total = terms[0];
  for (const Id term : std::span{terms}.subspan(1)) {
    total = builder[term].op == Op::negate
                ? builder.add(Op::subtract, {total, builder[term].operands[0]})
                : builder.add(Op::add, {total, term});
  }
  return total;
}

}  // namespace

ir::Program order_long_sums(const ir::Program& program, const std::array<std::size_t, 3>& axes) {
  return rewrite(program, [&](Builder& builder, Value value, Id) {
    return value.op == Op::sum ? add_in_order(builder, std::move(value.operands), axes)
                               : builder.add(std::move(value));
  });
}

ir::Program drop_plain_temporaries(ir::Program program) {
  if (!program.unused.empty()) {
    program.unused.clear();
    program = rewrite(
        program, [](Builder& builder, Value value, Id) { return builder.add(std::move(value)); });
  }
  const std::vector<bool> is_intermediate = program.read_at_offsets();
  return rewrite(program, [&](Builder& builder, Value value, Id old) {
    if (value.op != Op::temporary || is_intermediate[old]) {
      return builder.add(std::move(value));
    }
    builder.name(value.operands[0], value.name, value.line);
    return value.operands[0];
  });
}

ir::Program multiply_by_reciprocals(const ir::Program& program) {
  std::vector<bool> must_be_exact(program.values.size());
  for (Id id = program.values.size(); id-- > 0;) {
    const Value& value = program[id];
    for (std::size_t place = 0; place < value.operands.size(); ++place) {
      if (must_be_exact[id] || ir::operation(value.op).is_discontinuous ||
          (value.op == Op::select && place == 0) || value.op == Op::pow ||
          ((value.op == Op::convert || value.is_scatter()) && value.element.is_whole())) {
        must_be_exact[value.operands[place]] = true;
      }
    }
  }
  return rewrite(program, [&](Builder& builder, Value value, Id old) {
    if (value.op == Op::divide && value.varies && !builder[value.operands[1]].varies &&
        !must_be_exact[old]) {
      value.op = Op::multiply;
      value.operands[1] = builder.add(Op::divide, {builder.whole(1), value.operands[1]});
    }
    return builder.add(std::move(value));
  });
}

}  // namespace kiln::detail
