#pragma once

#include <vector>

#include "kiln/kernel.hpp"
#include "kiln/stencil.hpp"

// Copies, swaps and sums between strided arrays on the device, by kernels/pass/transfer.cuh.
namespace kiln::detail {

/// The source of the kernel `transfer`.
const std::string& transfer_source();

/// Views of one shape and type, of which the first is copied to the second.
using ViewPairs = std::vector<std::pair<AnyArrayView, AnyArrayView>>;

/// Only floats and doubles can be added.
enum class TransferKind : std::uint8_t { copy, swap, add };

inline constexpr std::size_t max_transfers = 6;

/// Moves up to `max_transfers` pairs in one launch. `kernel` is compiled from `transfer_source`.
void transfer(StreamRef stream, const Kernel& kernel, const ViewPairs& pairs, TransferKind motion);

/// The cells of `array` within `box`, with all their components.
AnyArrayView part_of(const AnyArrayView& array, const Box& box);
/// The cells of `array` outside `box`, as up to two views for each axis.
std::vector<AnyArrayView> rim_of(const AnyArrayView& array, const Box& box);

}  // namespace kiln::detail
