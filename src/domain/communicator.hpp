#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kiln/detail/transport.hpp"

namespace kiln::detail {

/// A named value that must be the same on all ranks, as in {"the shape", "(3, 4)"}.
using FingerprintEntry = std::pair<std::string, std::string>;
/// The values by which the ranks check that they are making the same collective call.
using Fingerprint = std::vector<FingerprintEntry>;

/// The operations on a domain's ranks, built on the two that a `Transport` has. All but `exchange`
/// are collective.
class Communicator {
 public:
  struct Message {
    int rank;
    int tag;
    std::span<std::byte> bytes;
  };

  explicit Communicator(std::shared_ptr<Transport> transport) : transport_{std::move(transport)} {}

  const Transport& transport() const { return *transport_; }
  int rank() const { return transport_->rank; }
  int size() const { return transport_->ranks; }

  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) const;

  /// Replaces `bytes` with the bitwise or of all ranks' bytes. If all ranks but one give zeros,
  /// that is a broadcast of any type.
  void allreduce_or(std::span<std::byte> bytes) const;
  template <class T>
  T or_of_ranks(T own) const {
    allreduce_or(std::as_writable_bytes(std::span{&own, 1}));
    return own;
  }

  /// Runs `work`, and throws on all ranks if it throws on any, or if its fingerprints differ. The
  /// error names the first difference. `call` is the name of what the user has called.
  void agree(std::string_view call, const std::function<Fingerprint()>& work) const;
  /// `agree`, for work that has no fingerprint.
  void together(std::string_view call, const std::function<void()>& work) const;

 private:
  /// Returns to every rank the text that `rank` gives as `own`.
  std::string broadcast_text(int rank, const std::string& own) const;
  /// The lowest rank that gives true, or else `size()`.
  int first_rank_where(bool condition) const;

  std::shared_ptr<Transport> transport_;
};

}  // namespace kiln::detail
