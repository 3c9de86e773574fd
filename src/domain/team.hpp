#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kiln/detail/transport.hpp"

namespace kiln::detail {

/// Something that all ranks must have alike, as in {"the shape", "(3, 4)"}.
using Fact = std::pair<std::string, std::string>;
using Facts = std::vector<Fact>;

/// The ranks of a domain. All of its calls but `exchange` are collective.
class Team {
 public:
  struct Message {
    int rank;
    int tag;
    std::span<std::byte> bytes;
  };

  explicit Team(std::shared_ptr<Transport> transport) : transport_{std::move(transport)} {}

  const Transport& transport() const { return *transport_; }
  int rank() const { return transport_->rank; }
  int size() const { return transport_->ranks; }

  void exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) const;

  /// Gives each rank the bitwise or of all ranks' bytes. So where only one has any but zeros, all
  /// get those, whatever their type.
  void merge(std::span<std::byte> bytes) const;
  template <class T>
  T merged(T own) const {
    merge(std::as_writable_bytes(std::span{&own, 1}));
    return own;
  }

  /// Throws the same on all ranks if `work` throws on any, or gives different facts. `call` is what
  /// the user has called.
  void agree(std::string_view call, const std::function<Facts()>& work) const;
  /// The same for work that has no facts.
  void together(std::string_view call, const std::function<void()>& work) const;

 private:
  /// That of one rank, on all.
  std::string text_of(int rank, const std::string& own) const;
  /// The lowest for which it is true, or else `size()`.
  int first_rank(bool is_so) const;

  std::shared_ptr<Transport> transport_;
};

}  // namespace kiln::detail
