#include "stencil/schedule/point_ops.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

using ir::Id;
using ir::Op;

class PointOpPlacer {
 public:
  PointOpPlacer(const ir::Program& program, PointOps& point_ops)
      : program_{program}, point_ops_{point_ops} {
    for (Id id = 0; id < program.values.size(); ++id) {
      if (program[id].op == Op::gather) {
        gathers_.emplace(program[id].operands[0], id);
      } else {
        std::ranges::for_each(program[id].operands, [&](Id operand) { ++uses_[operand]; });
      }
    }
    std::ranges::for_each(program.results(), [&](Id result) { ++uses_[result]; });
  }

  void place(const std::vector<Id>& inputs) && {
    std::ranges::for_each(inputs, [&](Id input) { attach_to(input); });
    const std::vector<bool> is_stage = program_.read_at_offsets();
    for (Id id = 0; id < is_stage.size(); ++id) {
      const bool is_only_stored =
          uses_[id] == 1 && std::ranges::count(program_.stores, id, &ir::Store::value) == 1;
      if (program_[id].op == Op::update && (is_stage[id] || is_only_stored)) {
        attach_to(id);
      }
    }
    for (Id id = is_stage.size(); id-- > 0;) {
      if (program_[id].is_scatter() && !is_placed_[id]) {
        point_ops_.stages.push_back(id);
        attach_to(id);
      }
    }
    for (const auto& [operand, gather] : gathers_) {
      point_ops_.stages.push_back(gather);
      point_ops_.of_plane[gather] = {gather};
    }
  }

 private:
  /// Attaches to `plane` its gathers, and the scatters that lead to it and that nothing else needs.
  void attach_to(Id plane) {
    std::vector<Id> point_ops;
    for (Id id = program_[plane].op == Op::update ? program_[plane].operands[0] : plane;;
         id = program_[id].operands[0]) {
      while (const auto gather = gathers_.extract(id)) {
        point_ops.push_back(gather.mapped());
      }
      if (!program_[id].is_scatter() || (id != plane && uses_[id] > 1)) {
        break;
      }
      is_placed_[id] = true;
      point_ops.push_back(id);
    }
    if (!point_ops.empty()) {
      point_ops_.of_plane[plane].assign(point_ops.rbegin(), point_ops.rend());
    }
  }

  const ir::Program& program_;
  PointOps& point_ops_;
  std::multimap<Id, Id> gathers_;  ///< Those not yet attached, by the value that they read.
  /// By value: its uses, not counting gathers.
  std::vector<int> uses_ = std::vector<int>(program_.values.size());
  std::vector<bool> is_placed_ = std::vector<bool>(program_.values.size());
};

}  // namespace

PointOps::PointOps(const ir::Program& program, const std::vector<Id>& inputs) {
  PointOpPlacer{program, *this}.place(inputs);
}

}  // namespace kiln::detail
