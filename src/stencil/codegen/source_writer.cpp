#include "stencil/codegen/source_writer.hpp"

#include <bit>

namespace kiln::detail {

void SourceWriter::declare_axis(std::size_t place, const Axes& axes,
                                std::pair<int, int> cells_and_threads, std::pair<int, int> reach,
                                bool wraps) {
  (*this)("using Axis{0} = Axis<{1}, {2}, {3}, {4}, Boundary::{5}, Boundary::{5}, {6}>;",
          "XYZ"[place], cells_and_threads.first, cells_and_threads.second, reach.first,
          reach.second, wraps ? "wrap" : "ghost", axes[place]);
}

void SourceWriter::declare_rule(std::size_t number, const ir::Rule& rule, const Axes& axes) {
  const auto axis = [&](std::size_t place) {
    return fmt::format("\n    Axis{}::With<Boundary::{}, Boundary::{}>", "XYZ"[place],
                       to_string(rule[axes[place]].low), to_string(rule[axes[place]].high));
  };
  (*this)("using Rule{} = RuleOf<{},{},{}>;", number, axis(0), axis(1), axis(2));
}

std::string identifier(std::string_view name, std::string_view ending, std::size_t slot) {
  std::string plain;
  for (const char c : name) {
    plain += static_cast<unsigned char>(c) < 0x80
                 ? std::string{c == '.' ? '_' : c}
                 : fmt::format("x{:02x}", static_cast<unsigned char>(c));
  }
  return fmt::format("{}_{}{}", plain, ending, plain == name ? "" : fmt::format("x{}", slot));
}

std::string field_identifier(const ir::Program& program, std::size_t slot,
                             std::string_view ending) {
  return identifier(program.fields[slot].name, ending, slot);
}

std::string_view type_name(ir::ValueType type) {
  return std::to_array<std::string_view>({"long long", "double", "Real"})
      .at(static_cast<std::size_t>(type));
}

std::string element_name(const ir::Program& program, std::size_t field) {
  const Type& element = program.fields[field].element;
  if (element.kind == TypeKind::floating) {
    return (element.size == 8) == program.is_double ? "Real" : "double";
  }
  const auto names = std::to_array<std::string_view>({"char", "short", "int", "long long"});
  return element.kind == TypeKind::boolean
             ? "bool"
             : fmt::format("{} {}",
                           element.kind == TypeKind::signed_integer ? "signed" : "unsigned",
                           names.at(static_cast<std::size_t>(std::countr_zero(element.size))));
}

std::set<std::size_t> rules_in_use(const ir::Program& program) {
  std::set<std::size_t> rules;
  for (const ir::Value& value : program.values) {
    if (value.op == ir::Op::read) {
      rules.insert(program[value.operands[0]].rule);
    }
  }
  return rules.empty() ? std::set<std::size_t>{0} : rules;
}

}  // namespace kiln::detail
