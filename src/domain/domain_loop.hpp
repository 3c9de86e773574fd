#pragma once

#include "domain/block_part.hpp"
#include "domain/halo_exchange.hpp"

namespace kiln::detail {

/// Takes a stencil's steps on one rank of a domain. The steps go in cycles, each with one pass and
/// one halo exchange, which overlaps the work on the interior.
class DomainLoop {
 public:
  /// The arguments of a time loop. A single step has none.
  struct Settings {
    Feed feed;
    LoopOptions options;
  };

  /// Collective. `step` must outlive the loop.
  DomainLoop(DomainStep& step, std::optional<Settings> settings);

  bool is_for(const Feed& feed, const LoopOptions& options) const;
  /// Collective. Afterwards the state is in the user's arrays, and all ranks have the reductions
  /// and the written series.
  void take_steps(StreamRef stream, std::int64_t first_step, std::int64_t steps);

  const LoopPlan& plan() const { return plan_; }
  mpi::Traffic traffic() const;
  std::string schedule();

 private:
  struct Action {
    enum class Kind : std::uint8_t { pack, steps, exchange, unpack, copy_back };

    Kind kind;
    std::size_t part = 0;  ///< For `steps`: the index in `parts_`.
  };

  /// One cycle of a call: its steps, and its position among the call's cycles.
  struct Cycle {
    StreamRef stream;
    std::int64_t first_step;
    std::int64_t steps;
    CallPiece piece;
    bool is_next_last;
  };

  void make_parts();
  /// Finds which fields change and which are read, and sets up the exchanges of their halos.
  void classify_fields();
  /// The first cycle exchanges every field that is read, and later cycles only those that change.
  const HaloExchange& exchange_of(CallPiece piece) const;
  StreamRef stream_of(std::size_t part, const Cycle& cycle) const;

  void run(const Action& action, const Cycle& cycle);
  void pack(const Cycle& cycle);
  void step_part(std::size_t part, const Cycle& cycle);
  void unpack(const Cycle& cycle);
  /// Copies the cells that the edges own into the block's arrays.
  void copy_back(const Cycle& cycle);
  std::string describe(const Action& action);

  DomainStep& step_;
  const DomainState& domain_ = *step_.domain;
  std::optional<Settings> settings_;
  LoopPlan plan_;
  /// The steps in a cycle. Nothing if there is no exchange, so that a call is one cycle.
  std::optional<std::int64_t> depth_;
  Halo halo_;
  std::deque<BlockPart> parts_;  ///< The interior, and then the edges.
  std::vector<Stream> streams_;  ///< One for each edge.
  /// The fields that a step changes and the next step reads.
  Slots changing_;
  Slots written_;  ///< `changing_`, and the outputs that only the last step need write.
  std::shared_ptr<HaloExchange> first_exchange_;
  std::shared_ptr<HaloExchange> later_exchange_;
  std::vector<Action> actions_;
};

}  // namespace kiln::detail
