#include "stencil/binding.hpp"

#include <bit>
#include <map>

#include "runtime/overlap.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

using Role = Symbol::Role;

class Binder {
 public:
  Binder(const Analysis& analysis, std::span<const AxisBoundary> boundaries)
      : analysis_{analysis}, boundaries_{boundaries}, fields_{analysis.all(Role::field)} {}

  Binding bind(const std::vector<StencilArgument>& arguments, const std::optional<Box>& box) && {
    take(arguments);
    choose_lead();
    for (const Symbol* field : fields_) {
      check_array(*field);
    }
    binding_.box = box ? checked_box(*box) : whole_box();
    for (const Symbol* field : fields_) {
      check_overlaps(*field);
    }
    return std::move(binding_);
  }

 private:
  template <class... Arguments>
  [[noreturn]] void refuse(const Symbol& symbol, fmt::format_string<Arguments...> format,
                           Arguments&&... arguments) const {
    fail_at(analysis_.file, symbol.position, format, std::forward<Arguments>(arguments)...);
  }

  const AnyArrayView& array(const Symbol& field) const { return binding_.fields[field.slot]; }
  const Symbol& lead() const { return *fields_[binding_.lead]; }
  Extents cells_of(const Symbol& field) const {
    return std::span{array(field).shape().begin(), analysis_.rank};
  }

  void take(const std::vector<StencilArgument>& arguments) {
    std::map<const Symbol*, const StencilArgument*> given;
    for (const StencilArgument& argument : arguments) {
      const Symbol* const symbol = analysis_.find(argument.name);
      if (symbol == nullptr) {
        fail_for_unknown(argument.name);
      }
      if (symbol->role == Role::temporary) {
        refuse(*symbol, "{} is assigned here, so it is a temporary and takes no argument",
               symbol->name);
      }
      if (!given.emplace(symbol, &argument).second) {
        refuse(*symbol, "{} is given twice", symbol->name);
      }
    }
    for (const Symbol& symbol : analysis_.symbols) {
      take(symbol, given[&symbol]);
    }
  }

  [[noreturn]] void fail_for_unknown(const std::string& name) const {
    std::vector<std::string> names;
    for (const Symbol& symbol : analysis_.symbols) {
      if (symbol.role != Role::temporary) {
        names.push_back(symbol.name);
      }
    }
    fail_at(analysis_.file, {}, "the text has no {}; its arguments are {}", name,
            join(names, ", "));
  }

  void take(const Symbol& symbol, const StencilArgument* argument) {
    const AnyArrayView* const view =
        argument != nullptr ? std::get_if<AnyArrayView>(&argument->value) : nullptr;
    if (symbol.role == Role::field) {
      if (view == nullptr) {
        refuse(symbol, "the field {} needs an array, but was given {}", symbol.name,
               argument != nullptr ? "a number" : "none");
      }
      binding_.fields.push_back(*view);
    } else if (symbol.role == Role::scalar) {
      if (argument == nullptr || view != nullptr) {
        refuse(symbol, "the scalar {} needs a number, but was given {}", symbol.name,
               view != nullptr ? "an array; a field has offsets" : "none");
      }
      binding_.scalars.push_back(std::get<double>(argument->value));
    } else if (symbol.role == Role::reduction) {
      const bool fits = view != nullptr && view->element().kind == TypeKind::floating &&
                        view->element().size == 8 && !view->is_read_only() &&
                        std::ranges::count(view->shape(), 1) == std::ssize(view->shape());
      if (argument != nullptr && !fits) {
        refuse(symbol, "the reduction {} takes a writable array of one float64, or nothing",
               symbol.name);
      }
      binding_.results.push_back(fits ? static_cast<double*>(const_cast<void*>(view->address()))
                                      : nullptr);
    }
  }

  void choose_lead() {
    const auto merit = [&](const Symbol* field) {
      return std::pair{
          !field->written.empty(),
          field->written.empty() && array(*field).element().kind == TypeKind::floating};
    };
    binding_.lead = (*std::ranges::max_element(fields_, {}, merit))->slot;
    const Type& element = array(lead()).element();
    binding_.is_double = element.kind != TypeKind::floating || element.size == 8;
  }

  void check_array(const Symbol& field) const {
    const AnyArrayView& view = array(field);
    const Type& element = view.element();
    const bool is_real =
        element.kind == TypeKind::floating && (element.size == 4 || element.size == 8);
    const bool is_whole = element.kind >= TypeKind::boolean &&
                          element.kind <= TypeKind::unsigned_integer &&
                          std::has_single_bit(element.size) && element.size <= 8;
    if (!is_real && (!is_whole || !field.written.empty())) {
      refuse(field, "{} is {}, but must be float32 or float64{}", field.name, to_string(element),
             field.written.empty() ? ", an integer or bool" : ", as it is written");
    }
    if (is_real && (element.size == 8) != binding_.is_double) {
      refuse(field, "{} is {} but {} is {}; floating fields must have one type", field.name,
             to_string(element), lead().name, to_string(array(lead()).element()));
    }
    if (const std::size_t rank = analysis_.rank + (field.components > 0 ? 1 : 0);
        view.rank() != rank) {
      refuse(field, "{} has the shape {}, but the text gives it {} ax{}s", field.name,
             to_string(view.shape()), rank, rank == 1 ? "i" : "e");
    }
    if (field.components > 0 && view.shape()[analysis_.rank] < field.components) {
      refuse(field, "{} has {} components, but the text uses component {}", field.name,
             view.shape()[analysis_.rank], field.components - 1);
    }
    if (!view.empty() && (view.address() == nullptr ||
                          std::bit_cast<std::size_t>(view.address()) % element.size != 0)) {
      refuse(field, "{} is at {}, which is null or not aligned to its elements", field.name,
             view.address());
    }
    if (!field.written.empty() && (view.is_read_only() || may_overlap_itself(view))) {
      refuse(field, "{} is written, but {}", field.name,
             view.is_read_only() ? "its array is read-only"
                                 : "its strides make cells share an element");
    }
  }

  Box whole_box() const {
    Box box{std::vector<std::int64_t>(analysis_.rank), cells_of(lead())};
    for (const Symbol* field : fields_) {
      if (cells_of(*field) != cells_of(lead())) {
        refuse(*field, "{} has the shape {} but {} has {}; shapes must agree unless a box is given",
               field->name, to_string(cells_of(*field)), lead().name, to_string(cells_of(lead())));
      }
      for (std::size_t axis = 0; axis < analysis_.rank; ++axis) {
        if (boundaries_[axis].low == Boundary::ghost) {
          box.begin[axis] = std::max<std::int64_t>(box.begin[axis], -field->least[axis]);
        }
        if (boundaries_[axis].high == Boundary::ghost) {
          box.end[axis] = std::min(box.end[axis], cells_of(*field)[axis] - field->most[axis]);
        }
        box.end[axis] = std::max(box.end[axis], box.begin[axis]);
      }
    }
    return box;
  }

  Box checked_box(const Box& box) {
    bool is_valid = box.begin.size() == analysis_.rank && box.end.size() == analysis_.rank;
    for (std::size_t axis = 0; is_valid && axis < analysis_.rank; ++axis) {
      is_valid = 0 <= box.begin[axis] && box.begin[axis] <= box.end[axis] &&
                 box.end[axis] < std::int64_t{1} << 62;
    }
    if (!is_valid) {
      fail("{}: the box from {} to {} must have {} axes, with 0 <= begin <= end", analysis_.file,
           to_string(box.begin), to_string(box.end), analysis_.rank);
    }
    binding_.box = box;
    for (const Symbol* field : binding_.is_empty() ? std::vector<const Symbol*>{} : fields_) {
      for (std::size_t axis = 0; axis < analysis_.rank; ++axis) {
        // Any other rule supplies the neighbours beyond the edge.
        const std::int64_t first =
            box.begin[axis] + (boundaries_[axis].low == Boundary::ghost ? field->least[axis] : 0);
        const std::int64_t last =
            box.end[axis] - 1 +
            (boundaries_[axis].high == Boundary::ghost ? field->most[axis]
                                                       : std::min(field->most[axis], 0));
        if (first < 0 || last >= cells_of(*field)[axis] || array(*field).empty()) {
          refuse(*field, "the box needs index {} of {} on axis {}, but its shape is {}",
                 first < 0 ? first : last, field->name, axis, to_string(cells_of(*field)));
        }
      }
    }
    return box;
  }

  void check_overlaps(const Symbol& output) const {
    const AnyArrayView& view = array(output);
    for (const Symbol* other : output.written.empty() ? std::vector<const Symbol*>{} : fields_) {
      if (other == &output || !may_overlap(view, array(*other))) {
        continue;
      }
      if (other->has_neighbours_read()) {
        refuse(output,
               "{} overlaps {}, whose neighbours are read, so the result would depend on the order "
               "of cells",
               output.name, other->name);
      }
      const bool is_same = view.address() == array(*other).address() &&
                           view.strides() == array(*other).strides() &&
                           view.element().size == array(*other).element().size;
      if (!is_same || !other->written.empty()) {
        refuse(output,
               "{} overlaps {}, which is allowed only for the very same array, and one that is not "
               "written",
               output.name, other->name);
      }
    }
  }

  const Analysis& analysis_;
  std::span<const AxisBoundary> boundaries_;
  std::vector<const Symbol*> fields_;
  Binding binding_;
};

}  // namespace

bool Binding::is_empty() const { return !std::ranges::equal(box.begin, box.end, std::less<>{}); }

Binding bind_arguments(const Analysis& analysis, std::span<const AxisBoundary> boundaries,
                       const std::vector<StencilArgument>& arguments,
                       const std::optional<Box>& box) {
  return Binder{analysis, boundaries}.bind(arguments, box);
}

}  // namespace kiln::detail
