#pragma once

#include <fmt/core.h>

#include <set>
#include <string>

#include "stencil/schedule/layouts.hpp"

namespace kiln::detail {

/// Builds the code of one kernel, line by line.
class SourceWriter {
 public:
  template <class... Arguments>
  void operator()(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_.append(fmt::format(format, std::forward<Arguments>(arguments)...)).push_back('\n');
  }

  /// Declares `AxisX`, `AxisY` or `AxisZ`.
  void declare_axis(std::size_t place, const Axes& axes, std::pair<int, int> cells_and_threads,
                    std::pair<int, int> reach, bool wraps);
  /// Declares the type `Rule<number>`. The three axes must have been declared.
  void declare_rule(std::size_t number, const ir::Rule& rule, const Axes& axes);

  /// Declares the operator of each reduction.
  void declare_reductions(const ir::Program& program);

  /// Opens a kernel's body. In a batch `arguments` is a copy, and `item` has moved its series and
  /// tables to the block's grid; the caller moves the rest.
  void open_kernel(const std::string& name, std::string_view threads, int min_blocks,
                   const ir::Program& program, std::size_t batch_rank);
  /// Reads the scalars that are on the device, once.
  void fetch_scalars(const ir::Program& program);

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

/// The C++ name for one of the user's names. `ending` keeps it from being a keyword, a macro, or
/// the name of anything else.
std::string identifier(std::string_view name, std::string_view ending, std::size_t slot);
std::string field_identifier(const ir::Program& program, std::size_t slot,
                             std::string_view ending = "field");

std::string reduction_identifier(const ir::Program& program, std::size_t slot,
                                 std::string_view ending);
/// The type in which a thread keeps its part of a reduction.
ir::ValueType type_of_total(const ir::Reduction& reduction);

/// A real series, or one part of a complex one.
struct SeriesPart {
  std::size_t slot;
  int component = 0;
  bool is_reduced = false;  ///< Whether it keeps a reduction, and so has no batch axes.

  auto operator<=>(const SeriesPart&) const = default;
};

std::set<SeriesPart> series_in_use(const ir::Program& program);
std::string series_identifier(const ir::Program& program, const SeriesPart& part);
std::set<std::size_t> tables_in_use(const ir::Program& program);
/// The statement that puts `total` in the series of a reduction, at `step`.
std::string keep_total(const ir::Program& program, std::size_t series, std::string_view step,
                       const std::string& total);

std::string_view type_name(ir::ValueType type);
/// The name of a value's type, or of a narrower one for a whole number that fits it.
std::string_view narrowest_name(const ir::Value& value);
std::string element_name(const ir::Program& program, const ir::Element& element);
/// Wraps `code` in the conversion that an array of `element` needs, if any.
std::string to_element(const ir::Program& program, const ir::Element& element,
                       const std::string& code);

bool has_device_scalars(const ir::Program& program);

/// The files of kernels/ that any kernel of `program` needs.
std::vector<std::string> common_headers(const ir::Program& program, const Layouts& layouts);

/// Groups the stores from `begin` to `end`. Those that together fill all the lanes of a cell form a
/// group, in the order of the lanes. Any other store is alone.
std::vector<std::vector<std::size_t>> stores_by_cell(const ir::Program& program,
                                                     const Layouts& layouts, std::size_t begin,
                                                     std::size_t end);

/// The boundary rules of a program's reads at offsets, or rule 0 if it has no such reads.
std::set<std::size_t> rules_in_use(const ir::Program& program);

}  // namespace kiln::detail
