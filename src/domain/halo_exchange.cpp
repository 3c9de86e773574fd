#include "domain/halo_exchange.hpp"

#include "kiln/copy.hpp"
#include "stencil/gradient/views.hpp"
#include "toolkit/context.hpp"

namespace kiln::detail {
namespace {

/// The directions of all neighbours, each under a number from -13 to 13. Opposite directions have
/// opposite numbers, so a sender and its receiver find the same tag.
std::map<int, Direction> directions(std::size_t rank) {
  std::map<int, Direction> all;
  const int count = std::array{3, 9, 27}.at(rank - 1);
  for (int number = 0; number < count; ++number) {
    const Direction direction{(number % 3) - 1, rank > 1 ? (number / 3 % 3) - 1 : 0,
                              rank > 2 ? (number / 9) - 1 : 0};
    if (direction != Direction{}) {
      all.emplace(number - (count / 2), direction);
    }
  }
  return all;
}

/// The cells at one side of a block: just beyond it, or just within.
Box side_of(Box block, const Direction& direction, const Extents& width, bool is_beyond) {
  for (std::size_t axis = 0; axis < width.size(); ++axis) {
    if (const int way = direction.at(axis); way != 0) {
      const std::int64_t edge = way < 0 ? block.begin[axis] : block.end[axis];
      block.begin[axis] = (way < 0) == is_beyond ? edge - width[axis] : edge;
      block.end[axis] = block.begin[axis] + width[axis];
    }
  }
  return block;
}

/// Allocates outside any pool, as MPI cannot share a pool's memory between the processes of a node.
std::shared_ptr<std::byte> allocate_for_mpi(Device device, std::size_t bytes) {
  const Context context = primary_context(device.id());
  const ContextScope scope{context.handle};
  CUdeviceptr address = 0;
  check(driver().cuMemAlloc(&address, std::max<std::size_t>(bytes, 1)), "allocate halos");
  return {std::bit_cast<std::byte*>(address), [context, address](std::byte* /*same*/) {
            release_in(context, "free halos",
                       [&](const Driver& api) { return api.cuMemFree(address); });
          }};
}

}  // namespace

HaloExchange::HaloExchange(const DomainState& domain, const Halo& halo, const Patch& like,
                           Slots slots)
    : domain_{domain},
      slots_{std::move(slots)},
      out_{lay_out(halo, like, false)},
      in_{lay_out(halo, like, true)} {}

auto HaloExchange::lay_out(const Halo& halo, const Patch& like, bool is_incoming) const -> Buffers {
  constexpr int first_tag = 13;
  Buffers buffers;
  std::size_t bytes = 0;
  for (const auto& [number, direction] : directions(halo.width.size())) {
    const std::optional<int> rank =
        domain_.decomposition.neighbour(domain_.communicator.rank(), direction, halo);
    if (!rank || slots_.empty()) {
      continue;
    }
    Patch& patch = buffers.patches.emplace_back(
        side_of(domain_.block, direction, halo.width, is_incoming), like.batch_axes);
    for (const std::size_t slot : slots_) {
      const AnyArrayView& array = like.arrays.at(slot);
      const AnyArrayView prototype =
          prototype_for(array.element(), like.shape_over(array, patch.cells));
      patch.arrays.emplace(slot, prototype);
      bytes += room_for(prototype);
    }
    buffers.messages.push_back({*rank, first_tag + (is_incoming ? -number : number), {}});
  }
  buffers.memory = allocate_for_mpi(domain_.device, bytes);
  buffers.on_device = {buffers.memory.get(), bytes};
  if (!domain_.sends_device_memory) {
    buffers.on_host = PinnedBuffer<std::byte>{bytes, domain_.device};
  }
  std::byte* const for_mpi =
      domain_.sends_device_memory ? buffers.memory.get() : buffers.on_host.data();
  std::size_t end = 0;
  for (auto message = buffers.messages.begin(); Patch& patch : buffers.patches) {
    const std::size_t begin = end;
    for (auto& [slot, array] : patch.arrays) {
      array = moved_to(buffers.memory.get() + end, array);
      end += room_for(array);
    }
    message++->bytes = {for_mpi + begin, end - begin};
  }
  return buffers;
}

void HaloExchange::add_packing(ViewPairs& pairs, const Patch& block) const {
  for (const Patch& patch : out_.patches) {
    add_copies(pairs, block, patch, patch.cells, slots_);
  }
}

void HaloExchange::start(StreamRef stream) const {
  domain_.stream.wait(stream);
  if (!out_.on_host.empty()) {
    copy(domain_.stream, out_.on_device, out_.on_host);
  }
  is_packed_.record(domain_.stream);
}

void HaloExchange::send_and_receive() const {
  std::optional<ContextScope> for_mpi;
  try {
    for_mpi.emplace(domain_.device.context());
    while (!is_packed_.query()) {  // A wait that can be broken off would sleep for too long.
    }
  } catch (const DriverError&) {  // NOLINT(bugprone-empty-catch): `unpack` meets it too.
  }
  domain_.communicator.exchange(out_.messages, in_.messages);
}

void HaloExchange::unpack(StencilState& stencil, const std::vector<const Patch*>& targets,
                          const Box& limit) const {
  if (!in_.on_host.empty()) {
    copy(domain_.stream, in_.on_host, in_.on_device);
  }
  ViewPairs pairs;
  for (const Patch& patch : in_.patches) {
    for (const Patch* const target : targets) {
      add_copies(pairs, patch, *target, limit, slots_);
    }
  }
  ArrayCopier{stencil, domain_.stream}.copy(std::move(pairs));
}

}  // namespace kiln::detail
