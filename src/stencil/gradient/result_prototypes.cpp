#include "stencil/gradient/result_prototypes.hpp"

#include "stencil/gradient/views.hpp"
#include "support/fail.hpp"

namespace kiln::detail {
namespace {

class PrototypeInference {
 public:
  PrototypeInference(const ir::Program& program, NamedArrays given, const GradientOptions& options)
      : program_{program}, given_{std::move(given)}, options_{options} {
    // The fields of one chain are alike.
    for (std::size_t round = 0; round < options.feed.size(); ++round) {
      for (const auto& [state, value] : options.feed) {
        if (given_.contains(state) != given_.contains(value)) {
          const AnyArrayView known = given_.at(given_.contains(state) ? state : value);
          given_.insert({{state, known}, {value, known}});
        }
      }
    }
    std::ranges::for_each(program.fields, [&](const ir::Field& field) { learn_from(field); });
  }

  NamedArrays infer() const {
    NamedArrays prototypes;
    for (const ir::Field& field : program_.fields) {
      if (!field.written.empty() || options_.feed.contains(field.name)) {
        prototypes.emplace(field.name, field_prototype(field));
      }
    }
    for (const ir::Series& series : program_.series) {
      if (series.is_written) {
        prototypes.emplace(series.name, series_prototype(series));
      }
    }
    for (const ir::Reduction& reduction : program_.reductions) {
      prototypes.emplace(reduction.name, prototype_for(type_of<double>(), {}));
    }
    return prototypes;
  }

 private:
  void learn_from(const ir::Field& field) {
    const auto found = given_.find(field.name);
    if (found == given_.end()) {
      return;
    }
    const AnyArrayView& array = found->second;
    const std::size_t rank = array.rank() - (field.components > 0 && array.rank() > 0 ? 1 : 0);
    cells_.insert(cells_.begin(), rank - std::min(rank, cells_.size()), 1);
    for (std::size_t axis = 0; axis < rank; ++axis) {
      std::int64_t& extent = cells_[cells_.size() - rank + axis];
      extent = extent == 1 ? array.shape()[axis] : extent;
    }
    const auto width = [](const Type& type) { return std::pair{is_complex(type), type.size}; };
    if (!ir::element_of(array.element()).is_whole()) {
      element_ = std::ranges::max(element_.value_or(array.element()), array.element(), {}, width);
    }
  }

  /// The array whose order of axes a prototype of `shape` takes: the first field of that shape that
  /// is not broadcast.
  std::optional<AnyArrayView> order_for(const Extents& shape) const {
    for (const ir::Field& field : program_.fields) {
      const auto found = given_.find(field.name);
      if (found != given_.end() && found->second.shape() == shape &&
          std::ranges::count(found->second.strides(), 0) == 0) {
        return found->second;
      }
    }
    return std::nullopt;
  }

  AnyArrayView field_prototype(const ir::Field& field) const {
    if (const auto found = given_.find(field.name); found != given_.end()) {
      const AnyArrayView& array = found->second;
      return prototype_for(array.element(), array.shape(), order_for(array.shape()));
    }
    if (cells_.size() < program_.rank) {
      fail_at(program_.file, field.position,
              "{} needs an array, as no other field gives the shape of the grid", field.name);
    }
    const Extents shape = field.components > 0 ? joined(cells_, field.components) : Extents{cells_};
    return prototype_for(element_.value_or(type_of<float>()), shape, order_for(shape));
  }

  AnyArrayView series_prototype(const ir::Series& series) const {
    if (const auto found = given_.find(series.name); found != given_.end()) {
      return prototype_for(found->second.element(), found->second.shape());
    }
    const std::int64_t rows = std::max<std::int64_t>(options_.first_step, 0) + options_.steps;
    const Type given = element_.value_or(type_of<float>());
    const Type real = ir::element_of(given).size == 8 ? type_of<double>() : type_of<float>();
    if (ir::slot_of(program_.reductions, series.name)) {
      return prototype_for(real, rows);
    }
    Extents shape = joined(
        std::span{cells_}.first(cells_.size() - std::min(cells_.size(), program_.rank)), rows);
    const auto points = series.points.empty()
                            ? given_.end()
                            : given_.find(program_.points[*series.points.begin()].name);
    if (points != given_.end() && points->second.rank() > 0) {
      shape = joined(shape,
                     points->second.shape()[std::max<std::size_t>(points->second.rank(), 2) - 2]);
    }
    return prototype_for(is_complex(given) ? given : real, shape);
  }

  const ir::Program& program_;
  NamedArrays given_;
  const GradientOptions& options_;
  std::vector<std::int64_t> cells_;  ///< The shape to which all the fields broadcast.
  std::optional<Type> element_;      ///< The widest of their floating ones.
};

}  // namespace

NamedArrays prototypes_of_results(const ir::Program& program, const NamedArrays& given,
                                  const GradientOptions& options) {
  return PrototypeInference{program, given, options}.infer();
}

}  // namespace kiln::detail
