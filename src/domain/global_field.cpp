#include "domain/global_field.hpp"

#include <cstring>

#include "stencil/gradient/views.hpp"

namespace kiln::detail {
namespace {

constexpr int block_tag = 27;  // Above the tags of halos, which are 0 to 26.

}  // namespace

GlobalField::GlobalField(const DomainState& domain, const AnyArrayView& local,
                         const mpi::RootOptions& options, bool is_scattered)
    : domain_{domain},
      root_{options.root},
      patch_{domain.patch_of(local, options.batch_axes, is_scattered)},
      own_{patch_.within(local, domain.block)},
      whole_{nullptr, local.element(),
             patch_.shape_over(local, {zeros(domain.halo.size()), domain.decomposition.shape})} {
  if (root_ < 0 || root_ >= domain.communicator.size()) {
    fail("the root is {}, but there are {} ranks", root_, domain.communicator.size());
  }
}

Fingerprint GlobalField::fingerprint() const {
  return {{"the root", std::to_string(root_)},
          {"the field", to_string(whole_.shape()) + " " + to_string(whole_.element())},
          {"the rank of the batch", std::to_string(patch_.batch_axes)}};
}

std::vector<std::byte> GlobalField::scatter(const std::byte* whole) const {
  std::vector<std::byte> own(bytes_of(own_));
  for (int rank = 0; is_root() && rank < domain_.communicator.size(); ++rank) {
    std::vector<std::byte> block;
    block.reserve(bytes_of(prototype_of_block(rank)));
    for_each_row(rank, [&](std::size_t start, std::size_t bytes) {
      block.insert(block.end(), whole + start, whole + start + bytes);
    });
    if (rank == root_) {
      own.swap(block);
    } else {
      domain_.communicator.exchange({{rank, block_tag, block}}, {});
    }
  }
  if (!is_root()) {
    domain_.communicator.exchange({}, {{root_, block_tag, own}});
  }
  return own;
}

void GlobalField::gather(std::vector<std::byte> own, std::byte* whole) const {
  if (!is_root()) {
    domain_.communicator.exchange({{root_, block_tag, own}}, {});
  }
  for (int rank = 0; is_root() && rank < domain_.communicator.size(); ++rank) {
    std::vector<std::byte> block(rank == root_ ? 0 : bytes_of(prototype_of_block(rank)));
    if (rank == root_) {
      own.swap(block);
    } else {
      domain_.communicator.exchange({}, {{rank, block_tag, block}});
    }
    const std::byte* next = block.data();
    for_each_row(rank, [&](std::size_t start, std::size_t bytes) {
      std::memcpy(whole + start, std::exchange(next, next + bytes), bytes);
    });
  }
}

AnyArrayView GlobalField::prototype_of_block(int rank) const {
  return {nullptr, whole_.element(),
          patch_.shape_over(whole_, domain_.decomposition.block_of(rank))};
}

void GlobalField::for_each_row(int rank,
                               const std::function<void(std::size_t, std::size_t)>& visit) const {
  const AnyArrayView block = prototype_of_block(rank);
  const Extents first =
      joined(zeros(patch_.batch_axes), domain_.decomposition.block_of(rank).begin);
  const std::size_t last_axis = first.size() - 1;
  const auto size = static_cast<std::int64_t>(whole_.element().size);
  const std::int64_t length = block.shape()[last_axis] * whole_.strides()[last_axis];
  for (std::int64_t row = 0; row * length < static_cast<std::int64_t>(block.size()); ++row) {
    std::int64_t start = first[last_axis] * whole_.strides()[last_axis];
    std::int64_t rest = row;
    for (std::size_t axis = last_axis; axis-- > 0; rest /= block.shape()[axis]) {
      start += (first[axis] + (rest % block.shape()[axis])) * whole_.strides()[axis];
    }
    visit(static_cast<std::size_t>(start * size), static_cast<std::size_t>(length * size));
  }
}

}  // namespace kiln::detail
