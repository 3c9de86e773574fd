#include "stencil/transform/assign_types.hpp"

#include <algorithm>

#include "stencil/transform/complex_builder.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

ir::Program with_elements(const ir::Program& text, const Elements& all, bool is_double) {
  const std::vector<Type>& elements = all.fields;
  ir::Program like = ir::Builder{text}.program;
  like.is_double = is_double;
  for (std::size_t slot = 0; slot < elements.size(); ++slot) {
    ir::Field& field = like.fields[slot];
    field.element = ir::element_of(elements[slot]);
    field.type = field.element.type();
    field.is_complex = is_complex(elements[slot]);
    if (field.is_complex) {
      field.written.clear();
      for (const int component : text.fields[slot].written) {
        field.written.insert({2 * component, (2 * component) + 1});
      }
    }
  }
  for (std::size_t slot = 0; slot < all.series.size(); ++slot) {
    like.series[slot].element = ir::element_of(all.series[slot]);
    like.series[slot].type = like.series[slot].element.type();
    like.series[slot].is_complex = is_complex(all.series[slot]);
  }
  for (std::size_t slot = 0; slot < all.points.size(); ++slot) {
    like.points[slot].element = ir::element_of(all.points[slot]);
  }
  return like;
}

class TypeAssigner {
 public:
  TypeAssigner(const ir::Program& text, const ir::Program& like) : text_{text}, builder_{like} {}

  ir::Program run() && {
    for (const ir::Value& value : text_.values) {
      const ComplexParts own = parts_.emplace_back(make(value));
      builder_.name(own.real, value.name, value.line);
    }
    ir::Program& program = builder_.program;
    program.stores.clear();
    for (const ir::Store& store : text_.stores) {
      for (const Id part : list(parts_[store.value])) {
        program.stores.push_back({store.field, builder_[part].component, part});
      }
    }
    for (ir::Reduction& reduction : program.reductions) {
      if (reduction.series && program.series[*reduction.series].is_complex) {
        fail_at(text_.file, reduction.position,
                "the series {} keeps a reduction, so it must be real", reduction.name);
      }
      for (Id& term : reduction.terms) {
        if (parts_[term].imag) {
          fail_at(text_.file, reduction.position,
                  "{} cannot reduce complex values; reduce their real, imag or abs",
                  reduction.name);
        }
        term = parts_[term].real;
      }
    }
    program.rows.clear();
    std::ranges::for_each(text_.rows, [&](const ir::Row& row) { add_row(row); });
    program.unused.clear();
    for (const Id unused : text_.unused) {
      std::ranges::copy(list(parts_[unused]), std::back_inserter(program.unused));
    }
    return std::move(builder_).finish(std::identity{});
  }

 private:
  static std::vector<Id> list(const ComplexParts& parts) {
    return parts.imag ? std::vector{parts.real, *parts.imag} : std::vector{parts.real};
  }

  void add_row(const ir::Row& row) {
    const ir::Series& series = builder_.program.series[row.series];
    const auto [real, imag] = parts_[row.value];
    if (imag && !series.is_complex) {
      fail_at(text_.file, series.position,
              "{} is real, but its value is complex; write its real, imag or abs", series.name);
    }
    builder_.program.rows.push_back({row.series, 0, real});
    if (series.is_complex) {
      builder_.program.rows.push_back({row.series, 1, imag ? *imag : builder_.number(0)});
    }
  }

  /// Whether the field or series that holds `value` is complex. Nothing for any other value.
  std::optional<bool> is_complex_array(const ir::Value& value) const {
    const ir::Value& held = value.is_scatter() ? text_[value.operands[0]] : value;
    if (held.op == Op::field || held.op == Op::update) {
      return builder_.program.fields[held.slot].is_complex;
    }
    return held.op == Op::series ? std::optional{builder_.program.series[held.slot].is_complex}
                                 : std::nullopt;
  }

  /// Makes the real or the imaginary part of a value that only holds or moves others.
  Id make_part(ir::Value value, bool is_imaginary) {
    for (Id& operand : value.operands) {
      const ComplexParts& parts = parts_[operand];
      operand = !is_imaginary ? parts.real : parts.imag ? *parts.imag : builder_.number(0);
    }
    if (value.op == Op::field || value.op == Op::update) {
      const ir::Field& field = builder_.program.fields[value.slot];
      value.component =
          field.is_complex ? (2 * value.component) + (is_imaginary ? 1 : 0) : value.component;
      if (value.op == Op::update && !builder_[value.operands[0]].is_scatter()) {
        value.operands[0] = field.element == builder_.program.real()
                                ? builder_.add(Op::to_real, {value.operands[0]})
                                : builder_.add({.op = Op::convert,
                                                .operands = {value.operands[0]},
                                                .element = field.element});
      }
    }
    if (value.is_scatter()) {
      value.element = builder_.program.fields[builder_[value.operands[0]].slot].element;
    } else if (value.op == Op::series) {
      value.component = is_imaginary ? 1 : 0;
    }
    value.rule = is_imaginary && value.is_array() ? rule_of_imaginary(builder_.program, value.rule)
                                                  : value.rule;
    return builder_.add(std::move(value));
  }

  ComplexParts make(const ir::Value& value) {
    std::vector<ComplexParts> operands(value.operands.size());
    std::ranges::transform(value.operands, operands.begin(), [&](Id old) { return parts_[old]; });
    const bool has_complex = std::ranges::any_of(
        operands, [](const ComplexParts& parts) { return parts.imag.has_value(); });
    const std::optional<bool> has_parts = is_complex_array(value);
    if (has_parts || value.is_array() || value.op == Op::read || value.op == Op::gather) {
      const bool is_split = has_parts.value_or(has_complex);
      if (has_complex && !is_split) {
        fail_at(text_.file, value.position,
                "{} is real, but this value is complex; write its real, imag or abs", value.name);
      }
      const Id real = make_part(value, false);
      return {real, is_split ? std::optional{make_part(value, true)} : std::nullopt};
    }
    if (has_complex || (value.op >= Op::imaginary && value.op <= Op::conj)) {
      const std::optional<ComplexParts> result = ComplexBuilder{builder_}.apply(value.op, operands);
      if (!result) {
        const ir::Operation& row = ir::operation(value.op);
        fail_at(text_.file, value.position, "{} takes no complex value{}",
                row.spelling == "()" ? row.name : row.spelling,
                value.op == Op::pow ? ", but as the base of a small whole power"
                                    : "; take its real, imag or abs");
      }
      return *result;
    }
    ir::Value plain = value;
    std::ranges::transform(operands, plain.operands.begin(), &ComplexParts::real);
    return {builder_.add(std::move(plain))};
  }

  const ir::Program& text_;
  ir::Builder builder_;
  std::vector<ComplexParts> parts_;  ///< By the text's value.
};

}  // namespace

std::size_t rule_of_imaginary(ir::Program& program, std::size_t rule) {
  ir::Rule zeroed = program.rules[rule];
  for (AxisBoundary& axis : zeroed) {
    axis.low_value = axis.low == Boundary::constant ? 0 : axis.low_value;
    axis.high_value = axis.high == Boundary::constant ? 0 : axis.high_value;
  }
  return program.add_rule(zeroed);
}

ir::Program assign_types(const ir::Program& text, const Elements& elements, bool is_double) {
  return TypeAssigner{text, with_elements(text, elements, is_double)}.run();
}

}  // namespace kiln::detail
