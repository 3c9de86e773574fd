#include "stencil/codegen/cell_writer.hpp"

#include <fmt/format.h>

#include "stencil/ir/builder.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// A longer expression gets a name of its own.
constexpr std::size_t max_expression_size = 70;

}  // namespace

CellWriter::CellWriter(const ir::Program& program, const CellDialect& dialect,
                       const std::vector<Id>& results, SourceWriter& out, std::string_view indent)
    : program_{program}, dialect_{dialect}, out_{out}, indent_{indent} {
  const std::vector<Id> values =
      needed_by(program, results, [&](Id id) { return operands_of(id).empty(); });
  for (const Id id : values) {
    // What a cell would become is worked out whether or not it is in the box, which spares a
    // branch.
    std::ranges::for_each(operands_of(id), [&](Id operand) {
      uses_[operand] += program[id].op == Op::update ? 2 : 1;
    });
  }
  std::ranges::for_each(results, [&](Id result) { uses_[result] += 2; });
  std::ranges::copy_if(values, std::inserter(chosen_reads_, chosen_reads_.end()),
                       [&](Id id) { return is_chosen_read(id); });
  // The user's statements keep their order.
  for (const Id id : values) {
    if (!program[id].name.empty() && !dialect.is_read(id)) {
      write(id);
    }
  }
  std::ranges::for_each(results, [&](Id result) { write(result); });
}

bool CellWriter::is_chosen_read(Id id) const {
  const std::span<const Id> operands = operands_of(id);
  const auto is_only_here = [&](Id operand) {
    return uses_.at(operand) == 1 && program_[operand].type == program_[id].type;
  };
  return program_[id].op == Op::select && !operands.empty() &&
         std::ranges::all_of(operands.subspan(1), is_only_here) &&
         dialect_.can_read_either(operands[1], operands[2]);
}

std::span<const Id> CellWriter::operands_of(Id id) const {
  if (chosen_reads_.contains(id)) {
    return std::span{program_[id].operands}.first(1);
  }
  return dialect_.is_read(id) || program_[id].op == Op::read ? std::span<const Id>{}
                                                             : program_[id].operands;
}

void CellWriter::write(Id root) {
  if (const int line = program_[root].line; line != 0 && line != line_ && !code_.contains(root)) {
    out_("{}// line {}", indent_, line_ = line);
  }
  std::vector<std::pair<Id, std::size_t>> path{{root, 0}};
  while (!path.empty()) {
    const auto [id, next] = path.back();
    if (!code_.contains(id) && next < operands_of(id).size()) {
      ++path.back().second;
      path.emplace_back(operands_of(id)[next], 0);
      continue;
    }
    path.pop_back();
    if (code_.contains(id)) {
      continue;
    }
    const ir::Value& value = program_[id];
    std::string code = expression_for(id);
    const bool is_read = dialect_.is_read(id) || value.op == Op::read;
    if (is_read || (!value.operands.empty() &&
                    (uses_[id] > 1 || !value.name.empty() || code.size() > max_expression_size))) {
      const std::string name = name_for(id);
      out_("{}const {} {} = {};", indent_, type_name(value.type), name, code);
      code = name;
    }
    code_.emplace(id, std::move(code));
  }
}

std::string CellWriter::name_for(Id id) {
  const ir::Value& value =
      program_[program_[id].op == Op::read && !dialect_.is_read(id) ? program_[id].operands[0]
                                                                    : id];
  const std::string& name = value.op == Op::field || value.op == Op::update
                                ? program_.fields[value.slot].name
                                : value.name;
  const std::string ending = fmt::format("v{}", ++definitions_);
  return name.empty() ? ending : identifier(name, ending, 0);
}

std::string CellWriter::code_of(Id value, ir::ValueType type) const {
  const ir::Value& own = program_[value];
  if (own.type == type) {
    return code_.at(value);
  }
  const std::string code = own.op == Op::whole ? std::to_string(own.whole) : narrow_code_of(value);
  return fmt::format("{}({})", type_name(type), code);
}

// A cast to `int` lets the compiler do all that leads to it in 32 bits, which also convert faster.
std::string CellWriter::narrow_code_of(Id value) const {
  return narrowest_name(program_[value]) == "int" ? "int(" + code_.at(value) + ")"
                                                  : code_.at(value);
}

std::string CellWriter::expression_for(Id id) const {
  const ir::Value& value = program_[id];
  const std::vector<Id>& operands = value.operands;
  if (dialect_.is_read(id)) {
    return dialect_.read(id, {}, type_name(value.type));
  }
  if (chosen_reads_.contains(id)) {
    return dialect_.read_either(code_.at(operands[0]), operands[1], operands[2]);
  }
  switch (value.op) {
    case Op::number: return fmt::format("Real({:#})", value.number);
    case Op::whole:
      return fmt::format(fmt::runtime(value.whole < 0 ? "({}LL)" : "{}LL"), value.whole);
    case Op::scalar: {
      const ir::Scalar& scalar = program_.scalars[value.slot];
      return fmt::format("{}arguments.{}{}", scalar.is_whole ? "(long long)" : "",
                         identifier(scalar.name, "scalar", value.slot),
                         scalar.element ? ".value()" : "");
    }
    case Op::index: return dialect_.index(static_cast<std::size_t>(value.whole));
    case Op::extent: return dialect_.extent(static_cast<std::size_t>(value.whole));
    case Op::step: return dialect_.step();
    case Op::series:
      return fmt::format("static_cast<{}>(arguments.{}.at({}, {}))", type_name(value.type),
                         series_identifier(program_, {value.slot, value.component}),
                         dialect_.step(), dialect_.point());
    case Op::read: return dialect_.read(operands[0], value.offset, type_name(value.type));
    case Op::convert:
      return fmt::format("static_cast<{}>({})", type_name(value.type),
                         to_element(program_, value.element, narrow_code_of(operands[0])));
    case Op::gather:  // In a march, a `PointOp` does the work of these three.
    case Op::scatter:
    case Op::scatter_add:
    case Op::temporary: return code_.at(operands[0]);
    case Op::update:
      return fmt::format("{} ? {} : {}", dialect_.is_in_box(), code_.at(operands[0]),
                         code_.at(operands[1]));
    default: break;
  }
  const ir::Operation& row = ir::operation(value.op);
  std::array<std::string, 3> parts;
  for (std::size_t place = 0; place < operands.size(); ++place) {
    const bool is_as_it_is =
        row.typing == ir::Typing::logical || (value.op == Op::select && place == 0);
    parts.at(place) = value.op == Op::power && place == 1
                          ? std::to_string(program_[operands[1]].whole)
                      : is_as_it_is ? code_.at(operands[place])
                                    : code_of(operands[place], working_type(program_, value));
  }
  return row.code.empty() ? fmt::format("{}({})", row.name,
                                        fmt::join(std::span{parts}.first(operands.size()), ", "))
                          : fmt::format(fmt::runtime(row.code), parts[0], parts[1], parts[2]);
}

}  // namespace kiln::detail
