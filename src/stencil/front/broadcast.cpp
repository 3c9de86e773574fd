#include "stencil/front/broadcast.hpp"

#include <algorithm>

namespace kiln::detail {
namespace {

/// An array's shape and strides, in a form that can grow.
struct Dimensions {
  explicit Dimensions(const AnyArrayView& array)
      : shape(array.shape().begin(), array.shape().end()),
        strides(array.strides().begin(), array.strides().end()) {}

  void insert_axes(std::size_t place, std::size_t count) {
    shape.insert(shape.begin() + static_cast<std::ptrdiff_t>(place), count, 1);
    strides.insert(strides.begin() + static_cast<std::ptrdiff_t>(place), count, 0);
  }

  void rotate_left(std::size_t count) {
    std::ranges::rotate(shape, shape.begin() + static_cast<std::ptrdiff_t>(count));
    std::ranges::rotate(strides, strides.begin() + static_cast<std::ptrdiff_t>(count));
  }

  AnyArrayView view_of(const AnyArrayView& array) const {
    return {array.address(), array.element(), shape, strides, array.is_read_only()};
  }

  std::vector<std::int64_t> shape;
  std::vector<std::int64_t> strides;
};

class Broadcaster {
 public:
  Broadcaster(const ir::Program& program, const std::optional<Box>& box, Binding& binding)
      : program_{program}, box_{box}, binding_{binding} {}

  void run() && {
    std::size_t rank = program_.rank;
    for (std::size_t slot = 0; slot < given_.size(); ++slot) {
      rank = std::max(rank, cells_of(slot).size());
      if (rank >= Extents::max_rank) {
        fail_at(program_.file, program_.fields[slot].position,
                "{} has {} axes, but the limit is {} and one for components",
                program_.fields[slot].name, rank, Extents::max_rank - 1);
      }
    }
    batch_rank_ = rank - program_.rank;
    const std::vector<std::int64_t> full = full_shape(rank);
    binding_.batch = std::span{full}.first(batch_rank_);
    binding_.grid = std::span{full}.subspan(batch_rank_);
    for (std::size_t slot = 0; slot < given_.size(); ++slot) {
      if (!std::ranges::equal(cells_of(slot), full) || batch_rank_ > 0) {
        binding_.fields[slot] = to_kernel_order(stretched(slot, full), binding_);
      }
    }
  }

 private:
  /// A field's shape without its components.
  std::span<const std::int64_t> cells_of(std::size_t slot) const {
    return {given_[slot].shape().begin(),
            given_[slot].rank() - (program_.fields[slot].components > 0 ? 1 : 0)};
  }

  /// The shape of the batch and grid, which is the lead field's. If that field is not written,
  /// other fields can stretch its axes of extent 1.
  std::vector<std::int64_t> full_shape(std::size_t rank) const {
    std::vector<std::int64_t> full(rank, 1);
    std::ranges::copy_backward(cells_of(binding_.lead), full.end());
    for (std::size_t slot = 0;
         slot < given_.size() && program_.fields[binding_.lead].written.empty(); ++slot) {
      for (std::size_t axis = rank - cells_of(slot).size();
           const std::int64_t extent : cells_of(slot)) {
        full[axis] = full[axis] == 1 && may_stretch(binding_.lead, axis) ? extent : full[axis];
        ++axis;
      }
    }
    return full;
  }

  /// Whether an axis of extent 1 is broadcast. It is not if its one cell is enough for the given
  /// box, so that it keeps its own boundaries.
  bool may_stretch(std::size_t slot, std::size_t axis) const {
    const ir::Field& field = program_.fields[slot];
    const bool is_boxed = box_ && axis >= batch_rank_;
    return field.written.empty() &&
           (!is_boxed ||
            box_->end[axis - batch_rank_] + std::min(field.most[axis - batch_rank_], 0) > 1);
  }

  AnyArrayView stretched(std::size_t slot, const std::vector<std::int64_t>& full) const {
    Dimensions own{given_[slot]};
    own.insert_axes(0, full.size() - cells_of(slot).size());
    bool fits = program_.fields[slot].written.empty() || cells_of(slot).size() == full.size();
    for (std::size_t axis = 0; axis < full.size(); ++axis) {
      if (own.shape[axis] == 1 && full[axis] != 1 && may_stretch(slot, axis)) {
        own.shape[axis] = full[axis];
        own.strides[axis] = 0;
      }
      fits = fits && (own.shape[axis] == full[axis] || (box_ && axis >= batch_rank_));
    }
    if (!fits) {
      refuse(slot, full.size());
    }
    return own.view_of(given_[slot]);
  }

  [[noreturn]] void refuse(std::size_t slot, std::size_t rank) const {
    std::size_t other = binding_.lead;
    for (std::size_t each = 0;
         each < given_.size() && (other == slot || cells_of(other).size() < rank); ++each) {
      other = each;
    }
    fail_at(program_.file, program_.fields[slot].position,
            "{} has the shape {} but {} has {}; shapes must agree unless a box is given, and only "
            "a field that is not written broadcasts",
            program_.fields[slot].name, to_string(Extents{cells_of(slot)}),
            program_.fields[other].name, to_string(Extents{cells_of(other)}));
  }

  const ir::Program& program_;
  const std::optional<Box>& box_;
  Binding& binding_;
  const std::vector<AnyArrayView> given_ = binding_.fields;
  std::size_t batch_rank_ = 0;
};

}  // namespace

void broadcast_fields(const ir::Program& program, const std::optional<Box>& box, Binding& binding) {
  Broadcaster{program, box, binding}.run();
}

AnyArrayView to_kernel_order(const AnyArrayView& array, const Binding& binding) {
  const std::size_t cells = binding.batch.size() + binding.grid.size();
  if (binding.batch.empty() || array.rank() < cells) {
    return array;
  }
  Dimensions own{array};
  own.insert_axes(cells, array.rank() == cells ? 1 : 0);
  own.rotate_left(binding.batch.size());
  return own.view_of(array);
}

AnyArrayView to_user_order(const AnyArrayView& array, const Binding& binding) {
  if (binding.batch.empty()) {
    return array;
  }
  Dimensions own{array};
  own.rotate_left(binding.grid.size() + 1);
  if (own.shape.back() == 1 && own.strides.back() == 0) {
    own.shape.pop_back();
    own.strides.pop_back();
  }
  return own.view_of(array);
}

}  // namespace kiln::detail
