#include "stencil/front/binding.hpp"

#include <bit>
#include <map>

#include "runtime/overlap.hpp"
#include "support/fail.hpp"
#include "support/text.hpp"

namespace kiln::detail {
namespace {

class Binder {
 public:
  Binder(const Lowered& text, const Margins& margins) : text_{text}, margins_{margins} {}

  Binding bind(const std::vector<StencilArgument>& arguments, const std::optional<Box>& box) && {
    take(arguments);
    choose_lead();
    for (const ir::Field& field : fields_) {
      check_array(field);
    }
    binding_.grid = cells_of(lead());
    binding_.box = box ? checked_box(*box) : whole_box();
    for (const ir::Field& field : fields_) {
      check_overlaps(field);
    }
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
  const ir::Field& lead() const { return fields_[binding_.lead]; }
  Extents cells_of(const ir::Field& field) const {
    return std::span{array(field).shape().begin(), program_.rank};
  }

  void take(const std::vector<StencilArgument>& arguments) {
    std::vector<const ir::Symbol*> symbols;
    const auto list = [&](const auto& all) {
      std::ranges::transform(all, std::back_inserter(symbols),
                             [](const ir::Symbol& each) { return &each; });
    };
    list(fields_);
    list(program_.scalars);
    list(program_.reductions);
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
    // The first in the text is the first to be missed.
    std::ranges::sort(symbols, {}, &ir::Symbol::position);
    for (const ir::Symbol* symbol : symbols) {
      const StencilArgument* const argument = given[symbol];
      const AnyArrayView* const view =
          argument != nullptr ? std::get_if<AnyArrayView>(&argument->value) : nullptr;
      if (ir::slot_of(fields_, symbol->name)) {
        take_field(*symbol, argument, view);
      } else if (ir::slot_of(program_.reductions, symbol->name)) {
        take_result(*symbol, argument, view);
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

  void take_field(const ir::Symbol& field, const StencilArgument* argument,
                  const AnyArrayView* view) {
    if (view == nullptr) {
      refuse(field, "the field {} needs an array, but was given {}", field.name,
             argument != nullptr ? "a number" : "none");
    }
    binding_.fields.push_back(*view);
  }

  void take_scalar(const ir::Symbol& scalar, const StencilArgument* argument,
                   const AnyArrayView* view) {
    if (argument == nullptr || view != nullptr) {
      refuse(scalar, "the scalar {} needs a number, but was given {}", scalar.name,
             view != nullptr ? "an array; a field has offsets somewhere in the text" : "none");
    }
    binding_.scalars.push_back(std::get<double>(argument->value));
  }

  void take_result(const ir::Symbol& reduction, const StencilArgument* argument,
                   const AnyArrayView* view) {
    const bool fits = view != nullptr && view->element().kind == TypeKind::floating &&
                      view->element().size == 8 && !view->is_read_only() &&
                      std::ranges::count(view->shape(), 1) == std::ssize(view->shape());
    if (argument != nullptr && !fits) {
      refuse(reduction, "the reduction {} takes a writable array of one float64, or nothing",
             reduction.name);
    }
    binding_.results.push_back(fits ? static_cast<double*>(const_cast<void*>(view->address()))
                                    : nullptr);
  }

  void choose_lead() {
    const auto merit = [&](const ir::Field& field) {
      return std::pair{!field.written.empty(),
                       field.written.empty() && array(field).element().kind == TypeKind::floating};
    };
    binding_.lead =
        static_cast<std::size_t>(std::ranges::max_element(fields_, {}, merit) - fields_.begin());
    const Type& element = array(lead()).element();
    binding_.is_double = element.kind != TypeKind::floating || element.size == 8;
  }

  void check_array(const ir::Field& field) const {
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
    if (const std::size_t rank = program_.rank + (field.components > 0 ? 1 : 0);
        view.rank() != rank) {
      refuse(field, "{} has the shape {}, but the text gives it {} ax{}s", field.name,
             to_string(view.shape()), rank, rank == 1 ? "i" : "e");
    }
    if (field.components > 0 && view.shape()[program_.rank] < field.components) {
      refuse(field, "{} has {} components, but the text uses component {}", field.name,
             view.shape()[program_.rank], field.components - 1);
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
    for (const ir::Field& field : fields_) {
      if (cells_of(field) != binding_.grid) {
        refuse(field, "{} has the shape {} but {} has {}; shapes must agree unless a box is given",
               field.name, to_string(cells_of(field)), lead().name, to_string(binding_.grid));
      }
    }
    Box box{binding_.grid, binding_.grid};
    for (std::size_t axis = 0; axis < program_.rank; ++axis) {
      box.begin[axis] = margins_.low[axis];
      box.end[axis] = std::max(box.end[axis] - margins_.high[axis], box.begin[axis]);
    }
    return box;
  }

  Box checked_box(const Box& box) const {
    bool is_valid = box.begin.size() == program_.rank && box.end.size() == program_.rank;
    for (std::size_t axis = 0; is_valid && axis < program_.rank; ++axis) {
      is_valid = 0 <= box.begin[axis] && box.begin[axis] <= box.end[axis] &&
                 box.end[axis] < std::int64_t{1} << 62;
    }
    if (!is_valid) {
      fail("{}: the box from {} to {} must have {} axes, with 0 <= begin <= end", program_.file,
           to_string(box.begin), to_string(box.end), program_.rank);
    }
    return box;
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

Binding bind_arguments(const Lowered& text, const Margins& margins,
                       const std::vector<StencilArgument>& arguments,
                       const std::optional<Box>& box) {
  return Binder{text, margins}.bind(arguments, box);
}

bool is_same_array(const AnyArrayView& left, const AnyArrayView& right) {
  return left.address() == right.address() && left.shape() == right.shape() &&
         left.strides() == right.strides() && left.element().size == right.element().size;
}

}  // namespace kiln::detail
