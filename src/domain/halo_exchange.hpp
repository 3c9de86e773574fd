#pragma once

#include "domain/domain_state.hpp"
#include "kiln/event.hpp"
#include "kiln/pinned_buffer.hpp"

namespace kiln::detail {

/// The halos of some fields, on their way. There is one message for each neighbour, also at edges
/// and corners, and it has all the fields.
///
///     block --pack--> buffer --> [pinned] --MPI--> [pinned] --> buffer --unpack--> halo
class HaloExchange {
 public:
  /// It is for those `slots` of arrays that are like those of `like`.
  HaloExchange(const DomainState& domain, const Halo& halo, const Patch& like, Slots slots);

  const Slots& slots() const { return slots_; }
  /// What this rank sends.
  const std::vector<Team::Message>& sends() const { return out_.messages; }

  void add_packing(ViewPairs& pairs, const Patch& block) const;
  /// Starts on the domain's stream what must follow the packing on `stream`.
  void start(StreamRef stream) const;
  /// Waits for that, and for the neighbours. They wait for this call, so it is made whatever else
  /// has failed, and leaves the device's errors to the next.
  void pass_messages() const;
  /// Fills the cells of `targets` that are within `limit`, on the domain's stream.
  void unpack(StencilState& stencil, const std::vector<const Patch*>& targets,
              const Box& limit) const;

 private:
  /// All that goes one way.
  struct Side {
    std::vector<Patch> patches;
    std::vector<Team::Message> messages;
    std::shared_ptr<std::byte> memory;
    DeviceSpan<std::byte> on_device;
    PinnedBuffer<std::byte> on_host;  ///< Empty if MPI takes device memory.
  };

  Side lay_out(const Halo& halo, const Patch& like, bool is_incoming) const;

  const DomainState& domain_;
  Slots slots_;
  Side out_;
  Side in_;
  Event is_packed_{domain_.device};
};

}  // namespace kiln::detail
