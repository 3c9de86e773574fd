#pragma once

#include "domain/domain_state.hpp"
#include "kiln/event.hpp"
#include "kiln/pinned_buffer.hpp"

namespace kiln::detail {

/// The buffers and messages that exchange the halos of some fields. Each neighbour, diagonal ones
/// included, gets one message with all the fields.
///
///     block --pack--> buffer --> [pinned] --MPI--> [pinned] --> buffer --unpack--> halo
class HaloExchange {
 public:
  /// `like` gives the elements, batch and components of the fields in `slots`.
  HaloExchange(const DomainState& domain, const Halo& halo, const Patch& like, Slots slots);

  const Slots& slots() const { return slots_; }
  /// What this rank sends.
  const std::vector<Communicator::Message>& sends() const { return out_.messages; }

  /// Adds the copies from `block` into the send buffer.
  void add_packing(ViewPairs& pairs, const Patch& block) const;
  /// Queues the copy to pinned memory on the domain's stream, after the packing on `stream`.
  void start(StreamRef stream) const;
  /// Waits for the work of `start`, and then exchanges the messages. The neighbours wait for this
  /// call, so it must be made whatever has failed. It leaves the device's errors to `unpack`.
  void send_and_receive() const;
  /// Fills the cells of `targets` that are within `limit`, on the domain's stream.
  void unpack(StencilState& stencil, const std::vector<const Patch*>& targets,
              const Box& limit) const;

 private:
  /// The buffers and messages for sending, or those for receiving.
  struct Buffers {
    std::vector<Patch> patches;
    std::vector<Communicator::Message> messages;
    std::shared_ptr<std::byte> memory;
    DeviceSpan<std::byte> on_device;
    PinnedBuffer<std::byte> on_host;  ///< Empty if MPI takes device memory.
  };

  Buffers lay_out(const Halo& halo, const Patch& like, bool is_incoming) const;

  const DomainState& domain_;
  Slots slots_;
  Buffers out_;
  Buffers in_;
  Event is_packed_{domain_.device};
};

}  // namespace kiln::detail
