#include "domain/team.hpp"

#include <algorithm>
#include <cstring>

#include "support/fail.hpp"
#include "support/hash.hpp"

namespace kiln::detail {
namespace {

/// MPI counts in an `int`.
constexpr std::size_t max_message = 1 << 30;
constexpr std::size_t max_merged = 1 << 24;

std::vector<Transport::Message> in_pieces(const std::vector<Team::Message>& messages) {
  std::vector<Transport::Message> pieces;
  for (const auto& [rank, tag, bytes] : messages) {
    for (std::size_t done = 0; done < bytes.size(); done += max_message) {
      pieces.push_back({rank, tag, bytes.data() + done,
                        static_cast<int>(std::min(bytes.size() - done, max_message))});
    }
  }
  return pieces;
}

/// What one rank has come to.
struct Verdict {
  Verdict(std::string_view call, const std::function<Facts()>& work) {
    try {
      facts = work();
      facts.insert(facts.begin(), {"the call", std::string{call}});
    } catch (const std::exception& error) {
      failure = std::current_exception();
      message = error.what();
      is_of_arguments = dynamic_cast<const ArgumentError*>(&error) != nullptr;
      is_kilns = dynamic_cast<const Error*>(&error) != nullptr;
    } catch (...) {
      failure = std::current_exception();
      message = "an exception of an unknown type";
    }
  }

  Digest digest() const {
    std::string all = message;
    for (const auto& [name, value] : facts) {
      all += fmt::format("{} {} {}", name, value.size(), value);
    }
    return hash(all);
  }

  Facts facts;
  std::exception_ptr failure;
  std::string message;
  bool is_of_arguments = false;
  bool is_kilns = false;
};

bool is_short(const std::string& value) {
  return value.size() <= 80 && value.find_first_of({'\n', '\0'}) == std::string::npos;
}

}  // namespace

void Team::exchange(const std::vector<Message>& sends, const std::vector<Message>& receives) const {
  transport_->exchange(in_pieces(sends), in_pieces(receives));
}

void Team::merge(std::span<std::byte> bytes) const {
  for (std::size_t done = 0; size() > 1 && done < bytes.size(); done += max_merged) {
    const std::span part = bytes.subspan(done, std::min(bytes.size() - done, max_merged));
    std::vector<std::uint64_t> words((part.size() + 7) / 8);
    std::memcpy(words.data(), part.data(), part.size());
    transport_->merge(words);
    std::memcpy(part.data(), words.data(), part.size());
  }
}

std::string Team::text_of(int rank, const std::string& own) const {
  const bool is_own = rank == this->rank();
  const std::size_t length = merged(is_own ? own.size() : 0);
  std::string text = is_own ? own : std::string(length, '\0');
  merge(std::as_writable_bytes(std::span{text}));
  return text;
}

int Team::first_rank(bool is_so) const {
  std::vector<std::byte> all(static_cast<std::size_t>(size()));
  all[static_cast<std::size_t>(rank())] = static_cast<std::byte>(is_so);
  merge(all);
  return static_cast<int>(std::ranges::find(all, std::byte{1}) - all.begin());
}

void Team::agree(std::string_view call, const std::function<Facts()>& work) const {
  const Verdict own{call, work};
  // All have the same digest if no bit is both set on one rank and clear on another.
  const std::uint64_t digest = own.digest().low;
  const auto [set, clear] = merged(std::array{digest, ~digest});
  if ((set & clear) == 0) {
    return own.failure ? std::rethrow_exception(own.failure) : void();
  }
  if (const int first = first_rank(own.failure != nullptr); first < size()) {
    const std::string message = fmt::format("on rank {}: {}", first, text_of(first, own.message));
    const bool is_of_arguments = merged(first == rank() && own.is_of_arguments);
    if (own.failure && !own.is_kilns) {  // Such as an interrupt, which the caller must see.
      std::rethrow_exception(own.failure);
    }
    is_of_arguments ? throw ArgumentError{message} : throw Error{message};
  }
  for (std::size_t place = 0;; ++place) {
    const Fact fact = place < own.facts.size() ? own.facts[place] : Fact{"the arguments", ""};
    const Fact usual{text_of(0, fact.first), text_of(0, fact.second)};
    if (const int other = first_rank(fact != usual); other < size()) {
      const std::string value = text_of(other, fact.second);
      const bool is_shown = is_short(usual.second) && is_short(value);
      fail("ranks 0 and {} disagree on {}{}", other, usual.first,
           is_shown ? fmt::format(": one has {}, and the other {}", usual.second, value) : "");
    }
  }
}

void Team::together(std::string_view call, const std::function<void()>& work) const {
  agree(call, [&] {
    work();
    return Facts{};
  });
}

}  // namespace kiln::detail
