#pragma once

#include <cstdint>
#include <span>

namespace kiln::detail {

/// All that a domain needs of MPI, so that the library links none.
class Transport {
 public:
  struct Message {
    int rank;
    int tag;
    void* data;
    int bytes;
  };

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// Starts all the messages, and waits for them. Messages of one rank and tag keep their order.
  virtual void exchange(std::span<const Message> sends, std::span<const Message> receives) = 0;
  /// Gives each rank the bitwise or of all ranks' words.
  virtual void merge(std::span<std::uint64_t> words) = 0;

  int rank = 0;
  int ranks = 1;
  int rank_in_node = 0;
  bool takes_device_memory = false;
};

}  // namespace kiln::detail
