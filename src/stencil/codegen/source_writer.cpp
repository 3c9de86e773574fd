#include "stencil/codegen/source_writer.hpp"

#include <bit>
#include <map>

#include "stencil/codegen/arguments.hpp"
#include "stencil/schedule/tables.hpp"

namespace kiln::detail {

bool has_device_scalars(const ir::Program& program) {
  return std::ranges::any_of(program.scalars,
                             [](const ir::Scalar& scalar) { return scalar.element.has_value(); });
}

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

void SourceWriter::declare_reductions(const ir::Program& program) {
  for (std::size_t slot = 0; const ir::Reduction& reduction : program.reductions) {
    (*this)("using {} = {};", reduction_identifier(program, slot++, "operator"),
            reduction.op == ir::Op::add   ? "Sum"
            : reduction.op == ir::Op::min ? "Min"
                                          : "Max");
  }
}

void SourceWriter::open_kernel(const std::string& name, std::string_view threads, int min_blocks,
                               const ir::Program& program, std::size_t batch_rank) {
  const bool is_copied = batch_rank > 0 || has_device_scalars(program);
  (*this)("\nextern \"C\" __global__ void __launch_bounds__({}, {})\n{}(const Arguments {}) {{",
          threads, min_blocks, name, is_copied ? "given" : "arguments");
  if (batch_rank > 0) {
    (*this)("  const BatchItem<{}> item{{given.batch}};\n  if (!item.exists) {{\n    return;\n  }}",
            batch_rank);
  }
  if (is_copied) {
    (*this)("  Arguments arguments = given;");
  }
  for (const SeriesPart& part : series_in_use(program)) {
    if (batch_rank > 0 && !part.is_reduced) {
      (*this)("  item.move(arguments.{0}.data, given.{0}_batch);",
              series_identifier(program, part));
    }
  }
  if (batch_rank > 0) {
    for (const std::size_t table : tables_in_use(program)) {
      (*this)("  arguments.table{}.move(item.number);", table + 1);
    }
  }
}

void SourceWriter::fetch_scalars(const ir::Program& program) {
  for (std::size_t slot = 0; slot < program.scalars.size(); ++slot) {
    if (program.scalars[slot].element) {
      (*this)("  arguments.{}.fetch();", identifier(program.scalars[slot].name, "scalar", slot));
    }
  }
}

std::string identifier(std::string_view name, std::string_view ending, std::size_t slot) {
  std::string ascii;
  for (const char c : name) {
    ascii += static_cast<unsigned char>(c) < 0x80
                 ? std::string{c == '.' ? '_' : c}
                 : fmt::format("x{:02x}", static_cast<unsigned char>(c));
  }
  return fmt::format("{}_{}{}", ascii, ending, ascii == name ? "" : fmt::format("x{}", slot));
}

std::string field_identifier(const ir::Program& program, std::size_t slot,
                             std::string_view ending) {
  return identifier(program.fields[slot].name, ending, slot);
}

std::string reduction_identifier(const ir::Program& program, std::size_t slot,
                                 std::string_view ending) {
  return identifier(program.reductions[slot].name, ending, slot);
}

ir::ValueType type_of_total(const ir::Reduction& reduction) {
  return reduction.op == ir::Op::add ? ir::ValueType::scalar : ir::ValueType::real;
}

std::set<SeriesPart> series_in_use(const ir::Program& program) {
  std::set<SeriesPart> parts;
  for (const ir::Value& value : program.values) {
    if (value.op == ir::Op::series) {
      parts.insert({value.slot, value.component});
    }
  }
  for (const ir::Row& row : program.rows) {
    if (row.series != ir::Row::no_series) {
      parts.insert({row.series, row.component});
    }
  }
  for (const ir::Reduction& reduction : program.reductions) {
    if (reduction.series) {
      parts.insert({*reduction.series, 0, true});
    }
  }
  return parts;
}

std::string series_identifier(const ir::Program& program, const SeriesPart& part) {
  return identifier(program.series[part.slot].name, part.component == 0 ? "series" : "imaginary",
                    part.slot);
}

std::set<std::size_t> tables_in_use(const ir::Program& program) {
  std::set<std::size_t> tables;
  for (const ir::Value& value : program.values) {
    if (const std::optional<std::size_t> table = table_of(value)) {
      tables.insert(*table);
    }
  }
  return tables;
}

std::string keep_total(const ir::Program& program, std::size_t series, std::string_view step,
                       const std::string& total) {
  return fmt::format("  if (threadIdx.x == 0) {{\n    arguments.{}.at({}) = {};\n  }}",
                     series_identifier(program, {series}), step,
                     to_element(program, program.series[series].element, total));
}

std::string_view type_name(ir::ValueType type) {
  return std::to_array<std::string_view>({"long long", "__int128", "double", "Real"})
      .at(static_cast<std::size_t>(type));
}

std::string_view narrowest_name(const ir::Value& value) {
  if (value.type == ir::ValueType::wide && !value.needs_128_bits()) {
    return "unsigned long long";
  }
  return value.type == ir::ValueType::whole && value.bound < 0x1p31 ? "int" : type_name(value.type);
}

std::string element_name(const ir::Program& program, const ir::Element& element) {
  if (!element.is_whole()) {
    return element == program.real()          ? "Real"
           : element.kind == TypeKind::bfloat ? "BFloat"
           : element.size == 2                ? "Half"
           : element.size == 4                ? "float"
                                              : "double";
  }
  const auto names =
      std::to_array<std::string_view>({"char", "short", "int", "long long", "__int128"});
  return element.kind == TypeKind::boolean
             ? "bool"
             : fmt::format("{} {}",
                           element.kind == TypeKind::signed_integer ? "signed" : "unsigned",
                           names.at(static_cast<std::size_t>(std::countr_zero(element.size))));
}

std::string to_element(const ir::Program& program, const ir::Element& element,
                       const std::string& code) {
  return element == program.real()
             ? code
             : fmt::format("Element<{}>::from({})", element_name(program, element), code);
}

std::vector<std::string> common_headers(const ir::Program& program, const Layouts& layouts) {
  std::vector<std::string> headers{"stencil/axis", "stencil/pack", "stencil/arithmetic",
                                   "stencil/dependent_launch"};
  if (std::ranges::any_of(
          program.fields,
          [&](const ir::Field& field) { return field.element != program.real(); }) ||
      std::ranges::count(program.values, ir::Op::convert, &ir::Value::op) > 0 ||
      has_device_scalars(program) || has_clock(program)) {
    headers.emplace_back("stencil/element");
  }
  if (std::ranges::count(program.values, ir::ValueType::wide, &ir::Value::type) > 0) {
    headers.emplace_back("stencil/wide");
  }
  if (has_clock(program)) {
    headers.emplace_back("stencil/series");
  }
  if (layouts.batch_rank > 0) {
    headers.emplace_back("stencil/batch");
  }
  return headers;
}

std::vector<std::vector<std::size_t>> stores_by_cell(const ir::Program& program,
                                                     const Layouts& layouts, std::size_t begin,
                                                     std::size_t end) {
  std::map<std::pair<std::size_t, int>, std::vector<std::size_t>> cells;
  for (std::size_t place = begin; place < end; ++place) {
    const ir::Store& store = program.stores[place];
    cells[{store.field, layouts.fields[store.field].place_of(store.component).first}].push_back(
        place);
  }
  std::vector<std::vector<std::size_t>> all;
  for (auto& [cell, stores] : cells) {
    std::ranges::sort(stores, {},
                      [&](std::size_t place) { return program.stores[place].component; });
    if (std::ssize(stores) == layouts.fields[cell.first].lanes) {
      all.push_back(stores);
    } else {
      std::ranges::for_each(stores, [&](std::size_t place) { all.push_back({place}); });
    }
  }
  return all;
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
