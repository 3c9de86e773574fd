#include "domain/domain_loop.hpp"

#include <fmt/format.h>

#include <ranges>

#include "domain/common_plan.hpp"
#include "domain/results.hpp"

namespace kiln::detail {
namespace {

/// The ranks check whether any has failed after the first cycle, and then at this interval.
constexpr std::int64_t cycles_between_checks = 64;

std::string span_of(const Box& box) { return to_string(box.begin) + " to " + to_string(box.end); }

}  // namespace

DomainLoop::DomainLoop(DomainStep& step, std::optional<Settings> settings)
    : step_{step},
      settings_{std::move(settings)},
      plan_{settings_ ? choose_common_plan(step, settings_->feed, settings_->options) : LoopPlan{}},
      depth_{step.max_depth() ? std::optional<std::int64_t>{plan_.depth} : std::nullopt},
      halo_{step.halo_for(plan_.depth)} {
  domain_.communicator.together("plan", [&] {
    make_parts();
    classify_fields();
    domain_.stream.synchronize();
  });
  using enum Action::Kind;
  actions_ = depth_ ? std::vector<Action>{{pack}, {steps}, {exchange}, {unpack}}
                    : std::vector<Action>{{steps}};
  for (std::size_t edge = 1; edge < parts_.size(); ++edge) {
    actions_.push_back({steps, edge});
  }
  actions_.push_back({copy_back});
}

bool DomainLoop::is_for(const Feed& feed, const LoopOptions& options) const {
  return settings_ && feed == settings_->feed && options.plan == settings_->options.plan &&
         options.allocate == settings_->options.allocate &&
         std::ranges::equal(options.spares, settings_->options.spares, is_same_array);
}

void DomainLoop::make_parts() {
  for (const PartRegion& region : split_block(step_, halo_)) {
    const bool is_interior = parts_.empty();
    BlockPart& part = parts_.emplace_back(step_, region, is_interior);
    if (!is_interior) {
      streams_.emplace_back(domain_.device, StreamOptions{.priority = -1});
    }
    if (settings_) {
      LoopOptions options = is_interior ? settings_->options : LoopOptions{};
      options.plan = plan_;
      const Loop& loop = part.make_loop(settings_->feed, options);
      if (!is_interior && !settings_->options.plan) {
        options.plan = plan_of_edge(loop, plan_.depth, domain_.device);
      } else if (!why_not_plan(loop, plan_, domain_.device).empty()) {
        options.plan = LoopPlan{};
      }
      part.make_loop(settings_->feed, options);
    }
  }
}

void DomainLoop::classify_fields() {
  const ir::Program& program = step_.program;
  const Roles roles =
      assign_roles(program, step_.binding, settings_ ? settings_->feed : Feed{}, false);
  const auto is_output = [&](std::size_t slot) {
    return !program.fields[slot].written.empty() && !roles.rims().contains(slot);
  };
  Slots read;
  for (std::size_t slot = 0; slot < program.fields.size(); ++slot) {
    const ir::Field& field = program.fields[slot];
    const std::optional<std::size_t> writer = step_.writer_of(slot);
    const bool changes =
        roles.is_state(slot) || (writer && is_output(*writer) && is_read_first(program, field));
    if (changes) {
      changing_.push_back(slot);
    }
    if (changes || is_output(slot)) {
      written_.push_back(slot);
    }
    // A written field is sent too if it may be read outside the box, or keep some of its
    // components.
    const bool is_read = changes || field.written.empty() || field.has_neighbours_read ||
                         field.is_gathered || (is_output(slot) && field.components > 0);
    if (is_read) {
      read.push_back(slot);
    }
  }
  first_exchange_ = std::make_shared<HaloExchange>(domain_, halo_, step_.block, read);
  later_exchange_ = read == changing_ || !settings_
                        ? first_exchange_
                        : std::make_shared<HaloExchange>(domain_, halo_, step_.block, changing_);
}

const HaloExchange& DomainLoop::exchange_of(CallPiece piece) const {
  return piece.is_first ? *first_exchange_ : *later_exchange_;
}

StreamRef DomainLoop::stream_of(std::size_t part, const Cycle& cycle) const {
  return part == 0 ? cycle.stream : StreamRef{streams_[part - 1]};
}

void DomainLoop::take_steps(StreamRef stream, std::int64_t first_step, std::int64_t steps) {
  const Communicator& communicator = domain_.communicator;
  const ArrayCopier copier{*step_.part_stencil, stream};
  std::unique_ptr<SharedPoints> points;
  communicator.agree("steps", [&] {
    points = std::make_unique<SharedPoints>(step_, copier);
    std::ranges::for_each(parts_, [&](const BlockPart& part) { points->upload_to(part, halo_); });
    return points->fingerprint();
  });

  // A rank that has failed goes on with its messages, lest the others wait for ever.
  std::exception_ptr failure;
  const auto attempt = [&](const auto& work) {
    try {
      if (!failure) {
        work();
      }
    } catch (...) {
      failure = std::current_exception();
    }
  };
  const auto check = [&] {
    communicator.together("steps", [&] {
      if (failure) {
        std::rethrow_exception(failure);
      }
    });
  };
  const std::int64_t depth = depth_.value_or(steps);
  for (std::int64_t number = 0, left = steps; left > 0; ++number, left -= depth) {
    const Cycle cycle{stream,
                      first_step + steps - left,
                      std::min(depth, left),
                      {number == 0, left <= depth},
                      left - depth <= depth};
    for (const Action& action : actions_) {
      if (action.kind == Action::Kind::exchange) {
        run(action, cycle);
      } else {
        attempt([&] { run(action, cycle); });
      }
    }
    if (number % cycles_between_checks == 0 && left > depth) {
      check();
    }
  }
  std::unique_ptr<Results> results;
  attempt([&] {
    results = std::make_unique<Results>(step_, copier, parts_, *points, first_step, steps);
  });
  check();
  results->combine();
  attempt([&] { results->deliver(); });
  check();
}

void DomainLoop::run(const Action& action, const Cycle& cycle) {
  switch (action.kind) {
    case Action::Kind::pack: pack(cycle); break;
    case Action::Kind::steps: step_part(action.part, cycle); break;
    case Action::Kind::exchange: exchange_of(cycle.piece).send_and_receive(); break;
    case Action::Kind::unpack: unpack(cycle); break;
    case Action::Kind::copy_back: copy_back(cycle); break;
  }
}

// Outside the box nothing changes, and a loop's arrays need not have those cells between its steps.
void DomainLoop::pack(const Cycle& cycle) {
  const HaloExchange& exchange = exchange_of(cycle.piece);
  const Patch block = parts_.front().current();
  ViewPairs pairs;
  exchange.add_packing(pairs, block);
  for (const BlockPart& edge : std::views::drop(parts_, 1)) {
    add_copies(pairs, block, edge.home(), cycle.piece.is_first ? block.cells : step_.updated(),
               exchange.slots());
  }
  ArrayCopier{*step_.part_stencil, cycle.stream}.copy(std::move(pairs));
  exchange.start(cycle.stream);
}

void DomainLoop::unpack(const Cycle& cycle) {
  std::vector<const Patch*> edges;
  for (const BlockPart& edge : std::views::drop(parts_, 1)) {
    edges.push_back(&edge.home());
  }
  exchange_of(cycle.piece)
      .unpack(*step_.part_stencil, edges,
              cycle.piece.is_first ? domain_.decomposition.with_halo(domain_.block, halo_)
                                   : step_.updated());
}

void DomainLoop::step_part(std::size_t part, const Cycle& cycle) {
  const StreamRef stream = stream_of(part, cycle);
  if (part > 0) {
    stream.wait(domain_.stream);
  }
  BoundState& bound = parts_[part].bound();
  for (std::size_t slot = 0; cycle.piece.is_first && slot < step_.binding.scalars.size(); ++slot) {
    bound.step.set_scalar(slot, step_.binding.scalars[slot]);
  }
  Loop* const loop = parts_[part].loop();
  if (loop == nullptr) {
    bound.first_step = cycle.first_step;
    bound.run(stream);
    return;
  }
  loop->set_step(cycle.first_step);
  loop->advance(stream, cycle.steps, cycle.piece);
  // Settling restores the cells outside a loop's box, so it must come before `copy_back`.
  if (cycle.piece.is_last) {
    loop->settle(stream);
  } else if (cycle.is_next_last && part == 0) {
    loop->free_scratch(stream);
  }
}

void DomainLoop::copy_back(const Cycle& cycle) {
  const Patch block = parts_.front().current();
  ViewPairs pairs;
  for (std::size_t edge = 1; edge < parts_.size(); ++edge) {
    cycle.stream.wait(stream_of(edge, cycle));
    add_copies(pairs, parts_[edge].current(), block,
               overlap(parts_[edge].region().owned, step_.box),
               cycle.piece.is_last ? written_ : changing_);
  }
  ArrayCopier{*step_.part_stencil, cycle.stream}.copy(std::move(pairs));
  for (BlockPart& part : parts_) {
    if (Loop* const loop = part.loop(); loop != nullptr && &part != &parts_.front()) {
      if (!cycle.piece.is_last) {
        loop->restart(cycle.stream);
      }
      loop->note_use(cycle.stream, false);
    }
    part.note_use(cycle.stream);
  }
}

mpi::Traffic DomainLoop::traffic() const {
  mpi::Traffic traffic{plan_.depth};
  for (const Communicator::Message& message : later_exchange_->sends()) {
    ++traffic.messages;
    traffic.bytes += message.bytes.size();
  }
  return traffic;
}

std::string DomainLoop::describe(const Action& action) {
  const PartRegion& region = parts_[action.part].region();
  std::string text;
  switch (action.kind) {
    case Action::Kind::pack: return "  pack the halos, and copy the edges\n";
    case Action::Kind::unpack: return "  unpack the halos\n";
    case Action::Kind::copy_back:
      return parts_.size() > 1 ? "  wait for the edges, and copy them back\n" : "";
    case Action::Kind::steps:
      return action.part == 0 ? fmt::format("  interior: {}\n", span_of(region.owned))
                              : fmt::format("  edge: {}\n", span_of(region.owned));
    case Action::Kind::exchange: break;
  }
  for (const Communicator::Message& message : later_exchange_->sends()) {
    text +=
        fmt::format("  exchange {} bytes with rank {}, through {} memory\n", message.bytes.size(),
                    message.rank, domain_.sends_device_memory ? "device" : "pinned");
  }
  return text;
}

std::string DomainLoop::schedule() {
  std::string text = fmt::format("rank {} of {} blocks: {}\n", domain_.communicator.rank(),
                                 to_string(domain_.decomposition.blocks), span_of(domain_.block));
  text += depth_ ? fmt::format("cycle of {} step{}, with a halo of {}\n", *depth_,
                               *depth_ > 1 ? "s" : "", to_string(halo_.width))
                 : "no exchange\n";
  for (const Action& action : actions_) {
    text += describe(action);
  }
  return text + parts_.front().loop()->schedule(domain_.device);
}

}  // namespace kiln::detail
