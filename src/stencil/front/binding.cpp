#include "stencil/front/binding.hpp"

#include <bit>
#include <map>
#include <numeric>

#include "runtime/overlap.hpp"
#include "stencil/front/bind_series.hpp"
#include "stencil/front/broadcast.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

bool is_real_number(const Type& element) {
  return element.kind >= TypeKind::boolean && element.kind <= TypeKind::bfloat &&
         std::has_single_bit(element.size) && element.size <= 8 &&
         (element.kind < TypeKind::floating || element.size > 1);
}

bool is_aligned(const AnyArrayView& array) {
  return array.address() != nullptr &&
         std::bit_cast<std::size_t>(array.address()) % array.element().size == 0;
}

class Binder {
 public:
  Binder(const Lowered& text, const Margins& margins) : text_{text}, margins_{margins} {}

  Binding bind(const std::vector<StencilArgument>& arguments, const std::optional<Box>& box) && {
    take(arguments);
    for (const ir::Field& field : fields_) {
      check_array(field);
    }
    for (std::size_t slot = 0; slot < program_.series.size(); ++slot) {
      check_elements(program_.series[slot], binding_.series[slot]);
    }
    for (std::size_t slot = 0; slot < program_.points.size(); ++slot) {
      check_elements(program_.points[slot], binding_.points[slot]);
    }
    choose_lead();
    if (box) {
      check_box(*box);
    }
    broadcast_fields(program_, box, binding_);
    binding_.box = box ? *box : default_box();
    if (binding_.batch_size() == 0) {
      binding_.box.end = binding_.box.begin;
    }
    for (const ir::Field& field : fields_) {
      check_overlaps(field);
    }
    for (const auto& [slot, scalar] : binding_.device_scalars) {
      check_unchanged(program_.scalars[slot], scalar);
    }
    arrange_points_and_series(program_, binding_);
    return std::move(binding_);
  }

 private:
  template <class... Arguments>
  [[noreturn]] void refuse(const ir::Symbol& symbol, fmt::format_string<Arguments...> format,
                           Arguments&&... arguments) const {
    fail_at(program_.file, symbol.position, format, std::forward<Arguments>(arguments)...);
  }

  const AnyArrayView& array(const ir::Field& field) const {
    return binding_.fields[static_cast<std::size_t>(&field - fields_.data())];
  }

  void take(const std::vector<StencilArgument>& arguments) {
    std::vector<const ir::Symbol*> symbols;
    const auto list = [&](const auto& all) {
      std::ranges::transform(all, std::back_inserter(symbols),
                             [](const ir::Symbol& each) { return &each; });
    };
    list(fields_);
    list(program_.scalars);
    list(program_.series);
    list(program_.points);
    for (const ir::Reduction& reduction : program_.reductions) {
      if (!reduction.series) {
        symbols.push_back(&reduction);
      }
    }
    binding_.results.resize(program_.reductions.size());
    std::map<const ir::Symbol*, const StencilArgument*> given;
    for (const StencilArgument& argument : arguments) {
      const auto symbol = std::ranges::find(symbols, argument.name, &ir::Symbol::name);
      if (symbol == symbols.end()) {
        fail_for_unknown(argument.name, symbols);
      }
      if (!given.emplace(*symbol, &argument).second) {
        refuse(**symbol, "{} is given twice", argument.name);
      }
    }
    // Of several missing arguments, report the first in the text.
    std::ranges::sort(symbols, {}, &ir::Symbol::position);
    for (const ir::Symbol* symbol : symbols) {
      const StencilArgument* const argument = given[symbol];
      const AnyArrayView* const view =
          argument != nullptr ? std::get_if<AnyArrayView>(&argument->value) : nullptr;
      if (ir::slot_of(fields_, symbol->name)) {
        binding_.fields.push_back(array_for("field", *symbol, argument, view));
      } else if (ir::slot_of(program_.series, symbol->name)) {
        binding_.series.push_back(array_for("series", *symbol, argument, view));
      } else if (ir::slot_of(program_.points, symbol->name)) {
        binding_.points.push_back(array_for("set of points", *symbol, argument, view));
      } else if (const auto slot = ir::slot_of(program_.reductions, symbol->name)) {
        binding_.results[*slot] = result_for(*symbol, argument, view);
      } else {
        take_scalar(*symbol, argument, view);
      }
    }
  }

  [[noreturn]] void fail_for_unknown(const std::string& name,
                                     std::vector<const ir::Symbol*> symbols) const {
    if (const auto found = text_.temporaries.find(name); found != text_.temporaries.end()) {
      fail_at(program_.file, found->second,
              "{} is assigned here, so it is a temporary and takes no argument", name);
    }
    std::ranges::sort(symbols, {}, &ir::Symbol::position);
    std::vector<std::string> names(symbols.size());
    std::ranges::transform(symbols, names.begin(), &ir::Symbol::name);
    fail_at(program_.file, {}, "the text has no {}; its arguments are {}", name, join(names, ", "));
  }

  const AnyArrayView& array_for(std::string_view noun, const ir::Symbol& symbol,
                                const StencilArgument* argument, const AnyArrayView* view) const {
    if (view == nullptr) {
      refuse(symbol, "the {} {} needs an array, but was given {}", noun, symbol.name,
             argument != nullptr ? "a number" : "none");
    }
    return *view;
  }

  void take_scalar(const ir::Symbol& scalar, const StencilArgument* argument,
                   const AnyArrayView* view) {
    if (argument == nullptr) {
      refuse(scalar, "the scalar {} needs a number, but was given none", scalar.name);
    }
    if (view != nullptr) {
      if (view->size() != 1 || !is_real_number(view->element()) || !is_aligned(*view)) {
        refuse(scalar,
               "the scalar {} needs a number, or an aligned array of one real number, but was "
               "given {} {}; to make it a field, give it offsets of zero somewhere",
               scalar.name, to_string(view->shape()), to_string(view->element()));
      }
      binding_.device_scalars.emplace(binding_.scalars.size(), *view);
      binding_.scalars.push_back(std::bit_cast<double>(view->address()));
      return;
    }
    binding_.scalars.push_back(std::get<double>(argument->value));
  }

  double* result_for(const ir::Symbol& reduction, const StencilArgument* argument,
                     const AnyArrayView* view) const {
    const bool fits = view != nullptr && view->element().kind == TypeKind::floating &&
                      view->element().size == 8 && !view->is_read_only() &&
                      std::ranges::count(view->shape(), 1) == std::ssize(view->shape());
    if (argument != nullptr && !fits) {
      refuse(reduction,
             "the reduction {} takes a writable array of one float64, or nothing; to update a "
             "field, write it with offsets of zero",
             reduction.name);
    }
    return fits ? static_cast<double*>(const_cast<void*>(view->address())) : nullptr;
  }

  /// Chooses the lead field and the precision. Without stages, the lead is the first of
  /// `Stencil::outputs`, for compatibility.
  void choose_lead() {
    const auto is_floating = [&](const ir::Field& field) {
      return !ir::element_of(array(field).element()).is_whole();
    };
    const auto is_double = [&](const ir::Field& field) {
      return is_floating(field) && ir::element_of(array(field).element()).size == 8;
    };
    const auto is_written = [](const ir::Field& field) { return !field.written.empty(); };
    const auto merit = [&](const ir::Field& field) {
      return std::pair{is_written(field), !is_written(field) && is_floating(field)};
    };
    binding_.lead = text_.first_written && program_.has_stages()
                        ? *text_.first_written
                        : static_cast<std::size_t>(std::ranges::max_element(fields_, {}, merit) -
                                                   fields_.begin());
    binding_.is_double =
        text_.first_written
            ? std::ranges::any_of(
                  fields_,
                  [&](const ir::Field& field) { return is_written(field) && is_double(field); })
            : std::ranges::any_of(fields_, is_double) || std::ranges::none_of(fields_, is_floating);
  }

  void check_elements(const ir::Symbol& symbol, const AnyArrayView& view) const {
    const Type& element = view.element();
    if (!is_real_number(element) && !(is_complex(element) && element.size >= 8)) {
      refuse(symbol,
             "{} is {}, but must be bool, an integer, float16, bfloat16, float32, float64, "
             "complex64 or complex128",
             symbol.name, to_string(element));
    }
    if (!view.empty() && !is_aligned(view)) {
      refuse(symbol, "{} is at {}, which is null or not aligned to its elements", symbol.name,
             view.address());
    }
  }

  void check_array(const ir::Field& field) const {
    const AnyArrayView& view = array(field);
    check_elements(field, view);
    if (const std::size_t rank =
            (field.written.empty() ? 0 : program_.rank) + (field.components > 0 ? 1 : 0);
        view.rank() < rank) {
      refuse(field, "{} has the shape {}, but the text gives it {} ax{}s", field.name,
             to_string(view.shape()), rank, rank == 1 ? "i" : "e");
    }
    if (field.components > 0 && view.shape()[view.rank() - 1] < field.components) {
      refuse(field, "{} has {} components, but the text uses component {}", field.name,
             view.shape()[view.rank() - 1], field.components - 1);
    }
    if (!field.written.empty() && (view.is_read_only() || may_overlap_itself(view))) {
      refuse(field, "{} is written, but {}", field.name,
             view.is_read_only() ? "its array is read-only"
                                 : "its strides make cells share an element");
    }
  }

  Box default_box() const {
    Box box{binding_.grid, binding_.grid};
    for (std::size_t axis = 0; axis < program_.rank; ++axis) {
      box.begin[axis] = margins_.low[axis];
      box.end[axis] = std::max(box.end[axis] - margins_.high[axis], box.begin[axis]);
    }
    return box;
  }

  void check_box(const Box& box) const {
    bool is_valid = box.begin.size() == program_.rank && box.end.size() == program_.rank;
    for (std::size_t axis = 0; is_valid && axis < program_.rank; ++axis) {
      is_valid = 0 <= box.begin[axis] && box.begin[axis] <= box.end[axis] &&
                 box.end[axis] < std::int64_t{1} << 62;
    }
    if (!is_valid) {
      fail("{}: the box from {} to {} must have {} axes, with 0 <= begin <= end", program_.file,
           to_string(box.begin), to_string(box.end), program_.rank);
    }
  }

  void check_overlaps(const ir::Field& output) const {
    const AnyArrayView& view = array(output);
    for (const ir::Field& other : fields_) {
      if (output.written.empty() || &other == &output || !may_overlap(view, array(other))) {
        continue;
      }
      if (other.has_neighbours_read) {
        refuse(output,
               "{} overlaps {}, whose neighbours are read, so the result would depend on the order "
               "of cells",
               output.name, other.name);
      }
      const bool is_same = view.address() == array(other).address() &&
                           view.strides() == array(other).strides() &&
                           view.element().size == array(other).element().size;
      if (!is_same || !other.written.empty()) {
        refuse(output,
               "{} overlaps {}, which is allowed only for the very same array, and one that is not "
               "written",
               output.name, other.name);
      }
    }
  }

  void check_unchanged(const ir::Symbol& scalar, const AnyArrayView& view) const {
    const auto is_result = [&](double* result) {
      return result != nullptr && may_overlap(view, ArrayView{result, 1});
    };
    const auto is_output = [&](const ir::Field& field) {
      return !field.written.empty() && may_overlap(view, array(field));
    };
    if (std::ranges::any_of(binding_.results, is_result) ||
        std::ranges::any_of(fields_, is_output)) {
      refuse(scalar,
             "the scalar {} is in memory that this stencil writes; reduce into another array",
             scalar.name);
    }
  }

  const Lowered& text_;
  const Margins& margins_;
  const ir::Program& program_ = text_.program;
  const std::vector<ir::Field>& fields_ = program_.fields;
  Binding binding_;
};

}  // namespace

Geometry Binding::geometry() const {
  Geometry geometry{box, grid, {}};
  for (const AnyArrayView& array : fields) {
    geometry.shapes.emplace_back(std::span{array.shape().begin(), grid.size()});
  }
  return geometry;
}

std::int64_t Binding::batch_size() const {
  return std::accumulate(batch.begin(), batch.end(), std::int64_t{1}, std::multiplies{});
}

Binding bind_arguments(const Lowered& text, const Margins& margins, bool asks_for_double,
                       const std::vector<StencilArgument>& arguments,
                       const std::optional<Box>& box) {
  Binding binding = Binder{text, margins}.bind(arguments, box);
  binding.is_double = binding.is_double || asks_for_double;
  return binding;
}

bool is_same_array(const AnyArrayView& left, const AnyArrayView& right) {
  return left.address() == right.address() && left.shape() == right.shape() &&
         left.strides() == right.strides() && left.element().size == right.element().size;
}

}  // namespace kiln::detail
