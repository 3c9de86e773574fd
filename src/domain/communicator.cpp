#include "domain/communicator.hpp"

#include <algorithm>
#include <cstring>

#include "support/fail.hpp"
#include "support/hash.hpp"

namespace kiln::detail {
namespace {

/// MPI counts in an `int`.
constexpr std::size_t max_message = 1 << 30;
constexpr std::size_t max_reduced = 1 << 24;

std::vector<Transport::Message> in_pieces(const std::vector<Communicator::Message>& messages) {
  std::vector<Transport::Message> pieces;
  for (const auto& [rank, tag, bytes] : messages) {
    for (std::size_t done = 0; done < bytes.size(); done += max_message) {
      pieces.push_back({rank, tag, bytes.data() + done,
                        static_cast<int>(std::min(bytes.size() - done, max_message))});
    }
  }
  return pieces;
}

/// What the work of `agree` gave on this rank: a fingerprint, or a failure.
struct LocalOutcome {
  LocalOutcome(std::string_view call, const std::function<Fingerprint()>& work) {
    try {
      fingerprint = work();
      fingerprint.insert(fingerprint.begin(), {"the call", std::string{call}});
    } catch (const std::exception& error) {
      failure = std::current_exception();
      message = error.what();
      is_argument_error = dynamic_cast<const ArgumentError*>(&error) != nullptr;
      is_kiln_error = dynamic_cast<const Error*>(&error) != nullptr;
    } catch (...) {
      failure = std::current_exception();
      message = "an exception of an unknown type";
    }
  }

  Digest digest() const {
    std::string all = message;
    for (const auto& [name, value] : fingerprint) {
      all += fmt::format("{} {} {}", name, value.size(), value);
    }
    return hash(all);
  }

  Fingerprint fingerprint;
  std::exception_ptr failure;
  std::string message;
  bool is_argument_error = false;
  bool is_kiln_error = false;
};

bool is_short(const std::string& value) {
  return value.size() <= 80 && value.find_first_of({'\n', '\0'}) == std::string::npos;
}

}  // namespace

void Communicator::exchange(const std::vector<Message>& sends,
                            const std::vector<Message>& receives) const {
  transport_->exchange(in_pieces(sends), in_pieces(receives));
}

void Communicator::allreduce_or(std::span<std::byte> bytes) const {
  for (std::size_t done = 0; size() > 1 && done < bytes.size(); done += max_reduced) {
    const std::span part = bytes.subspan(done, std::min(bytes.size() - done, max_reduced));
    std::vector<std::uint64_t> words((part.size() + 7) / 8);
    std::memcpy(words.data(), part.data(), part.size());
    transport_->merge(words);
    std::memcpy(part.data(), words.data(), part.size());
  }
}

std::string Communicator::broadcast_text(int rank, const std::string& own) const {
  const bool is_sender = rank == this->rank();
  const std::size_t length = or_of_ranks(is_sender ? own.size() : 0);
  std::string text = is_sender ? own : std::string(length, '\0');
  allreduce_or(std::as_writable_bytes(std::span{text}));
  return text;
}

int Communicator::first_rank_where(bool condition) const {
  std::vector<std::byte> all(static_cast<std::size_t>(size()));
  all[static_cast<std::size_t>(rank())] = static_cast<std::byte>(condition);
  allreduce_or(all);
  return static_cast<int>(std::ranges::find(all, std::byte{1}) - all.begin());
}

void Communicator::agree(std::string_view call, const std::function<Fingerprint()>& work) const {
  const LocalOutcome own{call, work};
  // All have the same digest if no bit is both set on one rank and clear on another.
  const std::uint64_t digest = own.digest().low;
  const auto [set, clear] = or_of_ranks(std::array{digest, ~digest});
  if ((set & clear) == 0) {
    if (own.failure) {
      std::rethrow_exception(own.failure);
    }
    return;
  }
  if (const int first = first_rank_where(own.failure != nullptr); first < size()) {
    const std::string message =
        fmt::format("on rank {}: {}", first, broadcast_text(first, own.message));
    const bool is_argument_error = or_of_ranks(first == rank() && own.is_argument_error);
    if (own.failure && !own.is_kiln_error) {  // Such as an interrupt, which the caller must see.
      std::rethrow_exception(own.failure);
    }
    if (is_argument_error) {
      throw ArgumentError{message};
    }
    throw Error{message};
  }
  for (std::size_t place = 0;; ++place) {
    const FingerprintEntry entry = place < own.fingerprint.size()
                                       ? own.fingerprint[place]
                                       : FingerprintEntry{"the arguments", ""};
    const FingerprintEntry of_rank_0{broadcast_text(0, entry.first),
                                     broadcast_text(0, entry.second)};
    if (const int other = first_rank_where(entry != of_rank_0); other < size()) {
      const std::string value = broadcast_text(other, entry.second);
      const bool is_shown = is_short(of_rank_0.second) && is_short(value);
      fail("ranks 0 and {} disagree on {}{}", other, of_rank_0.first,
           is_shown ? fmt::format(": one has {}, and the other {}", of_rank_0.second, value) : "");
    }
  }
}

void Communicator::together(std::string_view call, const std::function<void()>& work) const {
  agree(call, [&] {
    work();
    return Fingerprint{};
  });
}

}  // namespace kiln::detail
