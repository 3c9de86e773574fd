#include "stencil/run/transfer.hpp"

#include <algorithm>
#include <bit>

#include "embedded_kernels.hpp"
#include "kiln/launch.hpp"

namespace kiln::detail {
namespace {

// These constants and structs mirror those of kernels/pass/transfer.cuh.
constexpr std::int64_t transfer_threads = 128;
constexpr std::int64_t transfer_run = 1024;

struct Piece {
  const void* from;
  const void* to;
  std::array<std::int64_t, Extents::max_rank> extent{1, 1, 1, 1, 1, 1, 1, 1};
  std::array<std::int64_t, Extents::max_rank> from_stride{};
  std::array<std::int64_t, Extents::max_rank> to_stride{};
  std::int64_t first_block = 0;
  std::int64_t word_size = 0;
};

struct Transfer {
  std::array<Piece, max_transfers> pieces{};
  std::int64_t count = 0;
  std::int64_t motion = 0;
};

/// The same memory as fewer and wider elements, of up to 16 bytes, if both have runs that allow it.
std::pair<AnyArrayView, AnyArrayView> in_wide_words(const AnyArrayView& from,
                                                    const AnyArrayView& to) {
  std::size_t along = 0;
  while (along < from.rank() &&
         (from.strides()[along] != 1 || to.strides()[along] != 1 || from.shape()[along] == 1)) {
    ++along;
  }
  const std::size_t size = from.element().size;
  std::size_t bytes = along < from.rank() ? 16 : size;
  for (const AnyArrayView* const view : {&from, &to}) {
    bytes |= std::bit_cast<std::size_t>(view->address());
    for (std::size_t axis = 0; axis < from.rank(); ++axis) {
      bytes |= size *
               static_cast<std::size_t>(axis == along ? from.shape()[axis] : view->strides()[axis]);
    }
  }
  const std::size_t word = std::size_t{1} << std::countr_zero(bytes);
  const auto widened = [&](const AnyArrayView& view) {
    Extents shape = view.shape();
    Extents strides = view.strides();
    for (std::size_t axis = 0; axis < view.rank(); ++axis) {
      (axis == along ? shape : strides)[axis] /= static_cast<std::int64_t>(word / size);
    }
    return AnyArrayView{view.address(), {TypeKind::none, word}, shape, strides};
  };
  return word > size ? std::pair{widened(from), widened(to)} : std::pair{from, to};
}

/// Threads go along the axis of the least stride that has work for a warp.
Piece piece_of(const AnyArrayView& from, const AnyArrayView& to) {
  std::array<std::size_t, Extents::max_rank> axes{0, 1, 2, 3, 4, 5, 6, 7};
  const std::span used = std::span{axes}.first(from.rank());
  std::ranges::stable_sort(used, {}, [&](std::size_t axis) {
    return std::pair{-std::min<std::int64_t>(from.shape()[axis], 32), std::abs(to.strides()[axis])};
  });
  Piece piece{.from = from.address(),
              .to = to.address(),
              .word_size = static_cast<std::int64_t>(from.element().size)};
  for (std::size_t place = 0; place < used.size(); ++place) {
    piece.extent[place] = from.shape()[axes[place]];
    piece.from_stride[place] = from.strides()[axes[place]];
    piece.to_stride[place] = to.strides()[axes[place]];
  }
  return piece;
}

}  // namespace

const std::string& transfer_source() { return embedded_kernels().at("pass/transfer.cuh"); }

void transfer(StreamRef stream, const Kernel& kernel, const ViewPairs& pairs, TransferKind motion) {
  Transfer arguments{.motion = static_cast<std::int64_t>(motion)};
  std::int64_t blocks = 0;
  for (const auto& pair : pairs) {
    if (!pair.first.empty()) {
      const auto [from, to] =
          motion == TransferKind::add ? pair : in_wide_words(pair.first, pair.second);
      Piece& piece = arguments.pieces.at(static_cast<std::size_t>(arguments.count++)) =
          piece_of(from, to);
      piece.first_block = blocks;
      blocks += (piece.extent[0] + transfer_run - 1) / transfer_run *
                (static_cast<std::int64_t>(from.size()) / piece.extent[0]);
    }
  }
  void* const address = &arguments;
  launch_unchecked(stream, {.grid = blocks, .block = transfer_threads}, kernel, &address);
}

AnyArrayView part_of(const AnyArrayView& array, const Box& box) {
  Extents shape = array.shape();
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < box.end.size(); ++axis) {
    shape[axis] = box.end[axis] - box.begin[axis];
    offset += box.begin[axis] * array.strides()[axis];
  }
  return {static_cast<const char*>(array.address()) +
              offset * static_cast<std::int64_t>(array.element().size),
          array.element(), shape, array.strides()};
}

std::vector<AnyArrayView> rim_of(const AnyArrayView& array, const Box& box) {
  const std::size_t rank = box.end.size();
  Box rest{std::vector<std::int64_t>(rank), std::span{array.shape().begin(), rank}};
  std::vector<AnyArrayView> parts;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    Box low = rest;
    Box high = rest;
    low.end[axis] = rest.begin[axis] = box.begin[axis];
    high.begin[axis] = rest.end[axis] = box.end[axis];
    parts.insert(parts.end(), {part_of(array, low), part_of(array, high)});
  }
  std::erase_if(parts, [](const AnyArrayView& part) { return part.empty(); });
  return parts;
}

}  // namespace kiln::detail
