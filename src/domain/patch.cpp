#include "domain/patch.hpp"

#include "domain/decomposition.hpp"
#include "kiln/buffer.hpp"
#include "stencil/gradient/views.hpp"

namespace kiln::detail {

AnyArrayView Patch::within(const AnyArrayView& array, const Box& part) const {
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < part.end.size(); ++axis) {
    offset += (part.begin[axis] - cells.begin[axis]) * array.strides()[batch_axes + axis];
  }
  return {static_cast<const char*>(array.address()) +
              (offset * static_cast<std::int64_t>(array.element().size)),
          array.element(), shape_over(array, part), array.strides(), array.is_read_only()};
}

Extents Patch::shape_over(const AnyArrayView& array, const Box& other) const {
  Extents shape = array.shape();
  std::ranges::copy(extents_of(other), shape.begin() + batch_axes);
  return shape;
}

void add_copies(ViewPairs& pairs, const Patch& from, const Patch& to, const Box& limit,
                const Slots& slots) {
  if (const Box part = overlap(overlap(from.cells, to.cells), limit); !is_empty(part)) {
    for (const std::size_t slot : slots) {
      pairs.emplace_back(from.within(from.arrays.at(slot), part),
                         to.within(to.arrays.at(slot), part));
    }
  }
}

void ArrayCopier::copy(ViewPairs pairs) const {
  std::erase_if(pairs, [](const auto& pair) { return pair.first.empty(); });
  if (pairs.empty()) {
    return;
  }
  const Kernel kernel = stencil.kernel(transfer_source(), 0, "transfer", stream.device());
  for (auto first = pairs.begin(); first != pairs.end();) {
    const auto last = std::ranges::next(first, max_transfers, pairs.end());
    transfer(stream, kernel, {std::exchange(first, last), last}, TransferKind::copy);
  }
}

std::vector<std::byte> ArrayCopier::download(const AnyArrayView& array) const {
  std::vector<std::byte> bytes(bytes_of(array));
  if (array.is_contiguous()) {
    kiln::copy(stream, memory_of(array), bytes);
    stream.synchronize();
    return bytes;
  }
  const Buffer<std::byte> dense{stream, bytes.size()};
  copy({{array, {dense.data(), array.element(), array.shape()}}});
  return dense.to_vector(stream);
}

void ArrayCopier::upload(std::span<const std::byte> bytes, const AnyArrayView& array) const {
  if (array.is_contiguous()) {
    kiln::copy(stream, bytes, memory_of(array));
  } else {
    const Buffer<std::byte> dense{stream, bytes};
    copy({{{dense.data(), array.element(), array.shape()}, array}});
  }
  stream.synchronize();
}

}  // namespace kiln::detail
