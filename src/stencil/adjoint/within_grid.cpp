#include "stencil/adjoint/within_grid.hpp"

#include <map>

#include "stencil/ir/builder.hpp"

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Offset;
using ir::Op;

class TemporaryMover {
 public:
  TemporaryMover(const ir::Program& program, const Geometry& geometry) : program_{program} {
    const std::vector<Box> regions = needed_regions(program, geometry);
    for (Id id = 0; id < regions.size(); ++id) {
      const Box& region = regions[id];
      if (program[id].op == Op::temporary && !is_empty(region) &&
          (std::ranges::min(region.begin) < 0 ||
           !std::ranges::equal(region.end, geometry.grid, std::less_equal{}))) {
        leaving_.insert(id);
      }
    }
  }

  ir::Program move() && {
    for (const Id result : program_.results()) {
      copies_[result].try_emplace(Offset{});
    }
    for (Id id = copies_.size(); id-- > 0;) {
      for (const auto& [shift, copy] : copies_[id]) {
        for (const Id operand : program_[id].operands) {
          copies_[operand].try_emplace(
              own_part(operand, combined(shift, program_[id].offset, std::plus{})));
        }
      }
    }
    for (Id id = 0; id < copies_.size(); ++id) {
      for (auto& [shift, copy] : copies_[id]) {
        copy = shifted(program_[id], shift);
      }
    }
    return std::move(builder_).finish([&](Id old) { return copies_[old].at({}); });
  }

 private:
  static Offset combined(Offset first, const Offset& second, auto operation) {
    std::ranges::transform(first, second, first.begin(), operation);
    return first;
  }

  /// The part of an offset that goes into a copy of the value. An array is read at the rest.
  Offset own_part(Id id, Offset offset) const {
    for (std::size_t axis = 0; program_[id].is_array() && axis < offset.size(); ++axis) {
      const bool moves = leaving_.contains(id) &&
                         ir::side_of(program_.rule_of(id)[axis], offset[axis]) == Boundary::ghost;
      offset[axis] = moves ? offset[axis] : 0;
    }
    return offset;
  }

  Id shifted(ir::Value value, const Offset& shift) {
    const Offset offset = combined(shift, value.offset, std::plus{});
    for (Id& operand : value.operands) {
      const Offset own = own_part(operand, offset);
      operand = builder_.read(copies_[operand].at(own), combined(offset, own, std::minus{}));
    }
    if (value.op == Op::read) {
      return value.operands[0];
    }
    const int along = value.op == Op::index ? shift.at(static_cast<std::size_t>(value.whole)) : 0;
    const Id id = builder_.add(std::move(value));
    return along == 0 ? id : builder_.add(Op::add, {id, builder_.whole(along)});
  }

  const ir::Program& program_;
  ir::Builder builder_{program_};
  std::set<Id> leaving_;
  std::vector<std::map<Offset, Id>> copies_{program_.values.size()};  ///< By value and shift.
};

}  // namespace

ir::Program with_temporaries_in_grid(const ir::Program& program, const Geometry& geometry) {
  return TemporaryMover{program, geometry}.move();
}

}  // namespace kiln::detail
