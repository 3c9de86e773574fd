#include "stencil/adjoint/text_writer.hpp"

#include <fmt/format.h>

#include "stencil/front/syntax.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

/// An adjoint covers the whole grid, so it has no `ghost` side. What it reads beyond one is never
/// used, and wrapping leaves the scheduler the most freedom.
ir::Rule without_ghosts(ir::Rule rule) {
  for (AxisBoundary& axis : rule) {
    const bool may_wrap = (axis.low == Boundary::ghost || axis.low == Boundary::wrap) &&
                          (axis.high == Boundary::ghost || axis.high == Boundary::wrap);
    axis.low = axis.low == Boundary::ghost ? Boundary::nearest : axis.low;
    axis.high = axis.high == Boundary::ghost ? Boundary::nearest : axis.high;
    axis = may_wrap ? AxisBoundary{Boundary::wrap} : axis;
  }
  return rule;
}

std::string spell_number(auto number) {
  return number < 0 ? fmt::format("({})", number) : fmt::format("{}", number);
}

}  // namespace

TextWriter::TextWriter(const StepFunction& step, const ir::Rule& rule) : step_{step}, rule_{rule} {
  result_.options.axes.assign(rule.begin(), rule.begin() + program_.rank);
  for (const ir::Value& value : program_.values) {
    if (value.op == Op::gather) {
      gathered_.insert(value.operands[0]);
    }
  }
}

std::string TextWriter::argument(std::string_view kind, std::string_view name,
                                 const AdjointArgument& meaning) {
  return result_.arguments.emplace(fmt::format("{}_{}", kind, name), meaning).first->first;
}

std::string TextWriter::points(std::size_t slot) {
  return argument("at", program_.points[slot].name, {Role::points, slot});
}

std::string TextWriter::takes_part(const ir::Value& scatter) {
  const std::string& name = program_.points[scatter.slot].name;
  return (scatter.op == Op::scatter ? argument("assigns", name, {Role::assigns, scatter.slot})
                                    : argument("inside", name, {Role::in_box, scatter.slot})) +
         "[step()]";
}

void TextWriter::give_rule(const std::string& name, const ir::Rule& rule) {
  const std::span own = std::span{rule}.first(program_.rank);
  if (!std::ranges::equal(own, result_.options.axes)) {
    result_.options.boundaries[name].assign(own.begin(), own.end());
  }
}

std::string TextWriter::add_temporary(const std::string& expression,
                                      const std::optional<ir::Rule>& rule) {
  const std::string name = fmt::format("t{}", ++temporaries_);
  add(name + " = " + expression);
  give_rule(name, rule.value_or(rule_));
  return name;
}

std::string TextWriter::share(const std::string& expression, const std::optional<ir::Rule>& rule) {
  const ir::Rule wanted = rule.value_or(rule_);
  for (auto [each, end] = shared_.equal_range(expression); each != end; ++each) {
    if (each->second.first == wanted) {
      return each->second.second;
    }
  }
  const std::string name = add_temporary(expression, rule);
  shared_.emplace(expression, std::pair{wanted, name});
  shared_.emplace(name, std::pair{wanted, name});
  return name;
}

std::string TextWriter::offsets(const ir::Offset& offset) const {
  return fmt::format("[{}]", fmt::join(std::span{offset}.first(program_.rank), ","));
}

std::string TextWriter::component(std::size_t field, int number) const {
  return program_.fields[field].components > 0 ? fmt::format("({})", number) : "";
}

std::string TextWriter::inside() {
  std::vector<std::string> tests;
  for (std::size_t axis = 0; axis < program_.rank; ++axis) {
    if (const std::int64_t margin = step_.box.begin[axis]; margin != 0) {
      tests.push_back(fmt::format("index({}) >= {}", axis, margin));
    }
    if (const std::int64_t margin = step_.grid[axis] - step_.box.end[axis]; margin != 0) {
      tests.push_back(fmt::format("index({0}) < extent({0}) - {1}", axis, spell_number(margin)));
    }
  }
  return tests.empty() ? "1" : share(join(tests, " && "));
}

std::string TextWriter::spell(Id id) {
  for (const Id part :
       needed_by(program_, {id}, [&](Id each) { return spellings_.contains(each); })) {
    if (!spellings_.contains(part)) {
      spellings_.emplace(part, spell_anew(part));
    }
  }
  return spellings_.at(id);
}

std::string TextWriter::spell(std::string_view format, Id id) {
  std::string text{format};
  const auto fill = [&](const std::string& mark, Id value) {
    text = contains(text, mark) ? replace_all(text, mark, spell(value)) : text;
  };
  fill("{r}", id);
  for (std::size_t place = 0; const Id operand : program_[id].operands) {
    fill(fmt::format("{{{}}}", place++), operand);
  }
  return text;
}

std::string TextWriter::read(Id array, const std::string& subscript) const {
  const ir::Value& value = program_[array];
  return arrays_.at(array) + subscript +
         (value.op == Op::field ? component(value.slot, value.component) : "");
}

std::string TextWriter::spell_anew(Id id) {
  const ir::Value& value = program_[id];
  switch (value.op) {
    case Op::number: return spell_number(value.number);
    case Op::whole: return spell_number(value.whole);
    case Op::index:
    case Op::extent: return fmt::format("{}({})", ir::operation(value.op).name, value.whole);
    case Op::step: return share(argument("last", "step", {Role::last_step}) + " - step()");
    case Op::scalar:
      return argument("old", program_.scalars[value.slot].name, {Role::scalar, value.slot});
    case Op::series:
      return argument("old", program_.series[value.slot].name, {Role::series, value.slot}) +
             "[step()]";
    case Op::field:
      arrays_[id] = argument("old", program_.fields[value.slot].name, {Role::field, value.slot});
      give_rule(arrays_[id], without_ghosts(program_.rule_of(id)));
      return read(id, offsets());
    case Op::update: return spell_version(id);
    case Op::temporary:
      return is_shifted_[id] ? arrays_[id] = share(spellings_.at(value.operands[0]),
                                                   without_ghosts(program_.rule_of(id)))
                             : spellings_.at(value.operands[0]);
    case Op::read: return read(value.operands[0], offsets(value.offset));
    case Op::gather: return read(value.operands[0], "[" + points(value.slot) + "]");
    case Op::scatter:
    case Op::scatter_add: return {};  // It is a part of the version that it makes.
    default: return share(spell_operation(value));
  }
}

std::string TextWriter::spell_operation(const ir::Value& value) const {
  std::vector<std::string> operands(value.operands.size());
  std::ranges::transform(value.operands, operands.begin(),
                         [&](Id operand) { return spellings_.at(operand); });
  const ir::Operation& row = ir::operation(value.op);
  switch (value.op) {
    case Op::sum: return join(operands, " + ");
    case Op::to_real: return operands[0] + " / 1";
    case Op::power: return join(operands, " ** ");
    case Op::low_bits: return join(operands, " % ");
    case Op::select: return fmt::format("{} ? {} : {}", operands[0], operands[1], operands[2]);
    default:
      return row.spelling == "()"   ? fmt::format("{}({})", row.name, join(operands, ", "))
             : operands.size() == 1 ? fmt::format("{}{}", row.spelling, operands[0])
                                    : join(operands, fmt::format(" {} ", row.spelling));
  }
}

/// Whether a version needs a scratch field and not a temporary. Only a field can be used at points,
/// or round a value to another element.
bool TextWriter::is_in_field(Id version) const {
  const ir::Value& value = program_[version];
  return gathered_.contains(version) || program_[value.operands[0]].is_scatter() ||
         program_.fields[value.slot].element != program_.real();
}

std::string TextWriter::spell_version(Id id) {
  const ir::Value& version = program_[id];
  const ir::Value& written = program_[version.operands[0]];
  const ir::Rule rule = without_ghosts(program_.rule_of(id));
  const std::string& old = spellings_.at(version.operands[1]);
  const std::string value =
      written.is_scatter()
          ? old
          : fmt::format("{} ? {} : {}", inside(), spellings_.at(version.operands[0]), old);
  if (!is_in_field(id)) {
    return arrays_[id] = share(value, rule);
  }
  const std::string& name = arrays_[id] =
      argument(fmt::format("version{}", id), program_.fields[version.slot].name,
               {Role::version, version.slot});
  give_rule(name, rule);
  add(fmt::format("{}{} = {}", name, offsets(), add_temporary(value)));
  if (written.is_scatter()) {
    const std::string target = fmt::format("{}[{}]", name, points(written.slot));
    const bool adds = written.op == Op::scatter_add;
    add(fmt::format("{} {} {} ? {} : {}", target, adds ? "+=" : "=", takes_part(written),
                    spellings_.at(written.operands[1]), adds ? "0" : target));
  }
  return name + offsets();
}

AdjointText TextWriter::finish() && {
  // The fields give a text its rank and its grid.
  if (!contains(text_, offsets())) {
    add_temporary(argument("all", "zeros", {Role::zeros}) + offsets());
  }
  // What was spelled has not always been used.
  std::set<std::string> words;
  for (const Token& token : tokenize(text_, program_.file)) {
    words.emplace(token.text);
  }
  const auto is_unused = [&](const auto& named) { return !words.contains(named.first); };
  std::erase_if(result_.arguments, is_unused);
  std::erase_if(result_.options.boundaries, is_unused);
  result_.text = std::move(text_);
  return std::move(result_);
}

}  // namespace kiln::detail
