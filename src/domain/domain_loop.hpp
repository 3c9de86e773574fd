#pragma once

#include "domain/halo_exchange.hpp"
#include "domain/part.hpp"

namespace kiln::detail {

/// A stencil's steps on a domain. They go in cycles, each with one pass and one exchange.
class DomainLoop {
 public:
  /// What tells a loop from a single step.
  struct Looping {
    Feed feed;
    LoopOptions options;
  };

  /// Collective, as is `take_steps`. It refers to `step`.
  DomainLoop(DomainStep& step, std::optional<Looping> looping);

  bool is_for(const Feed& feed, const LoopOptions& options) const;
  /// The state is then in the user's arrays, and all ranks have the reductions and series.
  void take_steps(StreamRef stream, std::int64_t first_step, std::int64_t steps);

  const LoopPlan& plan() const { return plan_; }
  mpi::Traffic traffic() const;
  std::string schedule();

 private:
  struct Action {
    enum class Kind : std::uint8_t { pack, steps, exchange, unpack, mend };

    Kind kind;
    std::size_t part = 0;  ///< That takes the steps.
  };

  /// Where a cycle stands in its call.
  struct Cycle {
    StreamRef stream;
    std::int64_t first_step;
    std::int64_t steps;
    CallPiece piece;
    bool is_next_last;
  };

  void make_parts();
  /// Which fields go where.
  void sort_fields();
  /// In the first cycle the halos have all that is read, and later only what changes.
  const HaloExchange& exchange_of(CallPiece piece) const;
  StreamRef stream_of(std::size_t part, const Cycle& cycle) const;

  void run(const Action& action, const Cycle& cycle);
  void pack(const Cycle& cycle);
  void step_part(std::size_t part, const Cycle& cycle);
  void unpack(const Cycle& cycle);
  void mend(const Cycle& cycle);
  std::string describe(const Action& action);

  DomainStep& step_;
  const DomainState& domain_ = *step_.domain;
  std::optional<Looping> looping_;
  LoopPlan plan_;
  /// The steps of a cycle. Nothing if there is no exchange, so that a call is one cycle.
  std::optional<std::int64_t> depth_;
  Halo halo_;
  std::deque<Part> parts_;       ///< The interior, and then the edges.
  std::vector<Stream> streams_;  ///< Of the edges.
  Slots changing_;
  Slots written_;  ///< Those, and the fields that only the last step need write.
  std::shared_ptr<HaloExchange> first_exchange_;
  std::shared_ptr<HaloExchange> later_exchange_;
  std::vector<Action> actions_;
};

}  // namespace kiln::detail
