#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "stencil/codegen/arguments.hpp"
#include "stencil/codegen/source_writer.hpp"

namespace kiln::detail {

/// Builds either the declaration of an `Arguments` or its bytes, from one list of members, so that
/// the two cannot disagree. Each member comes as a function for its declaration and one for its
/// value, of which only one is called.
class Members {
 public:
  explicit Members(bool declares) : declares_{declares} {}

  void add(const auto& declaration, const auto& value) {
    if (declares_) {
      text_ += fmt::format("  {};\n", declaration());
    } else {
      append(value());
    }
  }

  /// `value` maps an index to that element.
  void add_array(std::string_view declaration, std::size_t count, const auto& value) {
    if (declares_ && count > 0) {
      text_ += fmt::format("  {}[{}];\n", declaration, count);
    }
    for (std::size_t index = 0; !declares_ && index < count; ++index) {
      append(value(index));
    }
  }

  void add_rules(const ir::Program& program, const Axes& axes) {
    for (const std::size_t rule : rules_in_use(program)) {
      add([&] { return fmt::format("Rule{0} rule{0}", rule); },
          [&] {
            std::array<std::array<double, 2>, 3> constants{};
            std::ranges::transform(axes, constants.begin(), [&](std::size_t axis) {
              return std::array{program.rules[rule][axis].low_value,
                                program.rules[rule][axis].high_value};
            });
            return constants;
          });
    }
  }

  void add_scalars(const ir::Program& program, std::span<const double> scalars) {
    for (std::size_t slot = 0; slot < program.scalars.size(); ++slot) {
      add(
          [&] {
            const ir::Scalar& scalar = program.scalars[slot];
            return scalar.element
                       ? fmt::format("DeviceScalar<{}> {}", element_name(program, *scalar.element),
                                     identifier(scalar.name, "scalar", slot))
                       : "double " + identifier(scalar.name, "scalar", slot);
          },
          [&] { return scalars[slot]; });
    }
  }

  /// `array_of` maps a field's slot to its array.
  void add_layouts(const Layouts& layouts, const Axes& axes, std::size_t rank,
                   const auto& array_of) {
    add_array("Layout layouts", layouts.x_strides.size(), [&](std::size_t layout) {
      return layout_of(array_of(layouts.prototypes[layout]), axes, rank);
    });
  }

  void add_batch(std::size_t rank, const Binding& binding) {
    if (rank > 0) {
      add([&] { return fmt::format("Batch<{}> batch", rank); },
          [&] { return binding.batch_size(); });
      for (std::size_t axis = 0; !declares_ && axis < rank; ++axis) {
        append(binding.batch[axis]);
      }
    }
  }

  /// A pointer to a field's values, and then its strides in a batch.
  void add_field(const ir::Program& program, std::size_t slot, std::string_view ending,
                 bool is_written, std::size_t batch_rank, const auto& array) {
    add(
        [&] {
          return fmt::format("{}{}* {}", is_written ? "" : "const ",
                             element_name(program, program.fields[slot].element),
                             field_identifier(program, slot, ending));
        },
        [&] { return array().address(); });
    add_batch_strides([&] { return field_identifier(program, slot, ending); }, batch_rank,
                      program.rank + 1, array);
  }

  void add_clock(const ir::Program& program) {
    if (has_clock(program)) {
      add([] { return "Clock clock"; }, [] { return Clock{}; });
    }
  }

  /// Adds the member `NAME_batch`, with the strides of `array` from axis `first` on.
  void add_batch_strides(const auto& name, std::size_t batch_rank, std::size_t first,
                         const auto& array) {
    add_array(declares_ ? fmt::format("long long {}_batch", name()) : "", batch_rank,
              [&](std::size_t axis) {
                return array().strides()[first + axis] * (is_complex(array().element()) ? 2 : 1);
              });
  }

  /// Each part of a series that the kernel reads or writes.
  void add_series(const ir::Program& program, std::size_t batch_rank,
                  std::span<const AnyArrayView> arrays) {
    for (const SeriesPart& part : series_in_use(program)) {
      const ir::Series& series = program.series[part.slot];
      const auto name = [&] { return series_identifier(program, part); };
      const auto array = [&]() -> const AnyArrayView& { return arrays[part.slot]; };
      add(
          [&] {
            return fmt::format("Series<{}> {}", element_name(program, series.element), name());
          },
          [&] {
            const std::size_t axis = array().rank() - 2;
            const std::int64_t parts = series.is_complex ? 2 : 1;
            return std::array{std::bit_cast<std::int64_t>(array().address()) +
                                  (part.component * static_cast<std::int64_t>(series.element.size)),
                              array().shape()[axis], parts * array().strides()[axis],
                              parts * array().strides()[axis + 1]};
          });
      add_batch_strides(name, part.is_reduced ? 0 : batch_rank, 0, array);
    }
  }

  void add_tables(const ir::Program& program, const Tables* tables) {
    for (const std::size_t table : tables_in_use(program)) {
      add([&] { return fmt::format("Table<Real> table{}", table + 1); },
          [&] { return tables->points[table]; });
    }
  }

  std::string declaration() const { return fmt::format("struct Arguments {{\n{}}};", text_); }

  Words words;

 private:
  template <class T>
  void append(const T& value) {
    words.resize((size_ + sizeof(T) + 7) / 8);
    std::memcpy(reinterpret_cast<char*>(words.data()) + size_, static_cast<const void*>(&value),
                sizeof(T));
    size_ += sizeof(T);
  }

  bool declares_;
  std::size_t size_ = 0;  ///< In bytes. Only the last member may end within a word.
  std::string text_;
};

}  // namespace kiln::detail
