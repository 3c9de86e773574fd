#pragma once

#include <map>
#include <vector>

#include "kiln/stencil.hpp"
#include "stencil/front/lower.hpp"
#include "stencil/transform/regions.hpp"
#include "support/fail.hpp"

namespace kiln::detail {

/// A call's arguments, checked against the text and each other. Each list is by slot.
struct Binding {
  /// Broadcast, and with their axes in the order of `to_kernel_order`.
  std::vector<AnyArrayView> fields;
  std::vector<double> scalars;   ///< For one on the device, the bits of its address.
  std::vector<double*> results;  ///< Null where the caller gave no place.
  /// The slot of the lead field, whose shape and order of axes the grid takes: the first that is
  /// written, if any is.
  std::size_t lead = 0;
  bool is_double = false;
  Box box;
  Extents grid;     ///< What `extent` gives: the shape of the lead field.
  Extents batch{};  ///< The axes before the text's own.
  std::map<std::size_t, AnyArrayView> device_scalars{};
  /// `series` and `points` have the axes that `arrange_points_and_series` gives them.
  std::vector<AnyArrayView> series{};
  std::vector<AnyArrayView> points{};
  /// In a loop: maps each field that feeds a state to that state, in whose array points find the
  /// field's rim.
  std::map<std::size_t, std::size_t> rims{};

  Geometry geometry() const;
  /// The count of grids in the batch.
  std::int64_t batch_size() const;
};

/// Matches arguments to the text's names, and checks them. `margins` is the text's `ghost_margins`.
/// Whether the fields have all the cells that the box needs is checked later, with the schedule.
Binding bind_arguments(const Lowered& text, const Margins& margins, bool asks_for_double,
                       const std::vector<StencilArgument>& arguments,
                       const std::optional<Box>& box);

/// The slot of the symbol called `name`. Throws `ArgumentError` if there is none, and calls it a
/// `noun`, such as "scalar".
template <class Symbol>
std::size_t slot_named(const ir::Program& program, const std::vector<Symbol>& symbols,
                       std::string_view name, std::string_view noun) {
  const std::optional<std::size_t> slot = ir::slot_of(symbols, name);
  if (!slot) {
    fail("{} has no {} named {}", program.file, noun, name);
  }
  return *slot;
}

bool is_same_array(const AnyArrayView& left, const AnyArrayView& right);

}  // namespace kiln::detail
