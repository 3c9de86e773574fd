// Blocks, whole fields, halos, and what the ranks do when something is wrong.

#include <fmt/core.h>

#include <numeric>

#include "domain/ranks.hpp"
#include "kiln/detail/interrupt.hpp"
#include "stencil/sweep.hpp"

namespace kiln::test {
namespace {

using Domains = GpuTest;

const Feed feed{{"u", "next"}};
const char* const smoothing =
    "next[0,0] = (u[-1,0] + u[1,0] + u[0,-1] + u[0,1]) * rate\nchange += abs(next - u)";

std::vector<double> numbers(std::size_t count) {
  std::vector<double> all(count);
  std::iota(all.begin(), all.end(), 1);
  return all;
}

/// Also that all ranks have the same message.
void expect_refusal(const std::string& wanted, const std::function<void()>& work) {
  std::string message = "it was not refused";
  try {
    work();
  } catch (const ArgumentError& error) {
    message = error.what();
  }
  EXPECT_THAT(message, HasSubstr(wanted));
  std::size_t first = std::hash<std::string>{}(message);
  MPI_Bcast(&first, sizeof(first), MPI_BYTE, 0, MPI_COMM_WORLD);
  EXPECT_EQ(first, std::hash<std::string>{}(message)) << message;
}

struct Plate {
  Plate(StreamRef stream, const Extents& shape, const mpi::DomainOptions& options = {})
      : domain{domain_of(shape, options)},
        u{domain.array<double>(stream)},
        next{domain.array<double>(stream)} {}

  mpi::BoundStencil bind(const Stencil& stencil, const BindOptions& options = {}) const {
    return domain.bind(stencil, {{"u", u}, {"next", next}, {"rate", 0.25}}, options);
  }

  mpi::Domain domain;
  mpi::LocalArray<double> u;
  mpi::LocalArray<double> next;
};

TEST_F(Domains, TheFewestCellsAreCutAndRowsLast) {
  const int count = rank_count();
  EXPECT_EQ(domain_of({10, 1000}).blocks(), (Extents{1, count}));
  EXPECT_EQ(domain_of({1000, 1000}).blocks(), (Extents{count, 1}));
  EXPECT_EQ(domain_of({1000, 1000}, {.blocks = {1, 0}}).blocks(), (Extents{1, count}));
  EXPECT_EQ(domain_of({10, 1001}).block().begin[1] % 8, 0);
  if (count == 6) {
    EXPECT_EQ(domain_of({60, 40, 40}).blocks(), (Extents{3, 2, 1}));
    EXPECT_EQ(domain_of(20).block().end[0],
              (std::array{3, 6, 10, 13, 16, 20}.at(static_cast<std::size_t>(own_rank()))));
  }
}

TEST_F(Domains, TheRanksOfANodeTakeItsDevicesInTurn) {
  const mpi::Domain domain{MPI_COMM_WORLD, 100};
  EXPECT_EQ(domain.device().id(), own_rank() % Device::count());
  EXPECT_EQ(Device::current(), domain.device());
  device().make_current();
}

TEST_F(Domains, AFieldIsScatteredGivenItsHalosAndGathered) {
  const Extents shape{7, 9};
  const mpi::Domain domain =
      domain_of(shape, {.blocks = {0, 2 - (rank_count() % 2)}, .halo = {1, 2}});
  const mpi::LocalArray local = domain.array<double>(stream(), {.batch = 2, .components = 3});
  const mpi::RootOptions options{.root = rank_count() - 1, .batch_axes = 1};
  const std::vector<double> whole = numbers(own_rank() == options.root ? 2 * 7 * 9 * 3 : 0);
  run_kernels(Stencil{smoothing}, [&] {
    domain.scatter(stream(), whole, local, options);
    domain.exchange(stream(), local, {.wrap = {1}, .batch_axes = 1});
    EXPECT_EQ(domain.gather(stream(), local, options), whole);
  });
  std::vector<double> wanted;
  for_each_cell({{0, 0, 0, 0}, local.shape()}, [&](const Extents& cell) {
    const std::int64_t y = domain.block().begin[0] + cell[1] - 1;
    const std::int64_t x = (domain.block().begin[1] + cell[2] + 7) % 9;
    const std::int64_t place = (((((cell[0] * 7) + y) * 9) + x) * 3) + cell[3];
    wanted.push_back(y < 0 || y >= 7 ? 0 : static_cast<double>(place + 1));
  });
  EXPECT_EQ(local.buffer().to_vector(stream()), wanted);
}

TEST_F(Domains, AllRanksStopAtTheStepOfTheWholeGrid) {
  const Stencil stencil{smoothing};
  const Until until{{{"change", 100}}, 3};
  const Buffer u{stream(), numbers(18 * 8)};
  const Buffer<double> next{stream(), u.size()};
  const Plate plate{stream(), {18, 8}};
  run_kernels(stencil, [&] {
    const BoundStencil plain = stencil.bind(
        {{"u", ArrayView{u, {18, 8}}}, {"next", ArrayView{next, {18, 8}}}, {"rate", 0.2}});
    const std::int64_t wanted =
        plain.iterate_until(stream(), 99, until, feed, {.plan = LoopPlan{}});
    EXPECT_THAT(wanted, ::testing::AllOf(::testing::Gt(6), ::testing::Lt(99)));

    plate.domain.scatter(stream(), numbers(u.size()), plate.u);
    const mpi::BoundStencil bound = plate.bind(stencil);
    bound.set("rate", 0.2);
    EXPECT_EQ(bound.iterate_until(stream(), 99, until, feed, {.plan = LoopPlan{}}), wanted);
    double change = bound.fetch("change");
    EXPECT_NEAR(change, plain.fetch(stream(), "change"), 1e-9);
    MPI_Bcast(&change, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    EXPECT_EQ(change, bound.fetch("change"));
    EXPECT_EQ(plate.domain.gather(stream(), plate.u),
              own_rank() == 0 ? u.to_vector(stream()) : std::vector<double>{});
  });
}

TEST_F(Domains, AHaloIsAsDeepAsAPassAndIsExchangedWhileTheInteriorIsWorkedOn) {
  const Plate plate{stream(), {40 * rank_count(), 64}, {.blocks = {0, 1}, .loopback = {0}}};
  const mpi::BoundStencil bound = plate.bind(Stencil{smoothing, {.boundary = Boundary::wrap}});
  const LoopOptions options{.plan = LoopPlan{LoopMethod::fused, 8}};
  const mpi::Traffic traffic = bound.traffic(feed, options);
  EXPECT_EQ(traffic.steps, 8);
  EXPECT_EQ(traffic.messages, 2);
  EXPECT_EQ(traffic.bytes, sizeof(double) * 2 * 8 * 64);
  EXPECT_THAT(
      bound.schedule(feed, options),
      ::testing::ContainsRegex("cycle of 8 steps, with a halo of .8, 0.\n  pack.*\n  interior.*\n"
                               "(  exchange 4096 bytes.*\n){2}  unpack.*\n(  edge.*\n){2}"));
}

TEST_F(Domains, RanksThatDisagreeAllGetTheSameError) {
  if (rank_count() == 1) {
    return;
  }
  const bool is_odd = own_rank() == rank_count() - 1;
  const auto disagree = [&](const char* what) {
    return fmt::format("ranks 0 and {} disagree on {}", rank_count() - 1, what);
  };
  expect_refusal(disagree("the shape: one has (40, 40), and the other (40, 41)"),
                 [&] { domain_of({40, is_odd ? 41 : 40}); });
  const Plate plate{stream(), {40, 40}};
  expect_refusal(disagree("the text"),
                 [&] { plate.bind(Stencil{smoothing + std::string{is_odd ? " * 2" : ""}}); });
  expect_refusal(disagree("the boundary"), [&] {
    plate.bind(Stencil{smoothing, {.boundary = is_odd ? Boundary::wrap : Boundary::ghost}});
  });
  const mpi::BoundStencil bound = plate.bind(Stencil{smoothing});
  expect_refusal(disagree("the count of steps"),
                 [&] { bound.iterate(stream(), is_odd ? 3 : 4, feed); });
  expect_refusal(disagree("the call: one has run, and the other gather"), [&] {
    is_odd ? void(plate.domain.gather(stream(), plate.u)) : bound.run(stream());
  });
  bound.set("rate", is_odd ? 1 : 2);
  expect_refusal(disagree("the scalar rate"), [&] { bound.run(stream()); });

  const Buffer at{stream(), std::vector{3, is_odd ? 4 : 5}};
  const mpi::BoundStencil source = plate.domain.bind(
      Stencil{"here = u[0,0]; u[at] += 1"}, {{"u", plate.u}, {"at", ArrayView{at, {1, 2}}}});
  expect_refusal(disagree("the positions of at"), [&] { source.run(stream()); });

  expect_refusal(
      fmt::format("on rank {}: stencil:1:14: u has the shape (2, 2)", rank_count() - 1), [&] {
        const ArrayView u{plate.u.buffer(), is_odd ? Extents{2, 2} : plate.u.shape()};
        plate.domain.bind(Stencil{smoothing}, {{"u", u}, {"next", plate.next}, {"rate", 1}});
      });
}

TEST_F(Domains, WhatCannotBeCutIsRefusedOnAllRanks) {
  const std::int64_t count = rank_count();
  expect_refusal("cannot be cut into", [&] { domain_of({9, 9}, {.blocks = {count, 2}}); });
  expect_refusal("1 to 3 axes", [&] { domain_of({9, 0}); });
  expect_refusal("but the halo 3", [&] { domain_of(2 * count, {.halo = 3}); });
  if (count > 1) {
    expect_refusal(fmt::format("is too small for {} ranks", count), [&] { domain_of(count - 1); });
  }
  const Plate plate{stream(), {(3 * count) + 1, 16}, {.blocks = {0, 1}, .loopback = {0}}};
  const StencilOptions wrap{.boundary = Boundary::wrap};
  expect_refusal("a step needs a halo of 5 cells",
                 [&] { plate.bind(Stencil{"next[0,0] = rate * u[5,0]", wrap}); });
  expect_refusal("have room for the halo of", [&] {
    plate.bind(Stencil{smoothing, wrap}).plan(feed, {.plan = LoopPlan{LoopMethod::fused, 5}});
  });
  expect_refusal("axis 0 wraps, but not for all names or on both sides", [&] {
    plate.bind(Stencil{smoothing, {.axes = {{Boundary::wrap, Boundary::mirror}, {}}}});
  });
  expect_refusal("the box is only a part of it",
                 [&] { plate.bind(Stencil{smoothing, wrap}, {.box = Box{{1, 0}, {3, 16}}}); });
  expect_refusal("must lie within that from (1, 1)",
                 [&] { plate.bind(Stencil{smoothing}, {.box = Box{{0, 1}, {3, 15}}}); });
  expect_refusal("has 1 axes, but the domain",
                 [&] { plate.bind(Stencil{"next[0] = rate * u[1]"}); });
  expect_refusal("the whole field has 3 elements",
                 [&] { plate.domain.scatter(stream(), numbers(3), plate.u); });
  expect_refusal("cannot be captured", [&, bound = plate.bind(Stencil{smoothing})] {
    Graph::capture(stream(), [&] { bound.run(stream()); });
  });
}

TEST_F(Domains, TheDepthOfPinnedSweepsDoesNotCount) {
  const Plate plate{stream(), {(3 * rank_count()) + 1, 16}, {.blocks = {0, 1}, .loopback = {0}}};
  const auto bound = plate.bind(Stencil{smoothing, {.boundary = Boundary::wrap}});
  EXPECT_EQ(bound.traffic(feed, {.plan = LoopPlan{LoopMethod::sweeps, 0}}).steps, 1);
}

TEST_F(Domains, AFailureOfOneRankInALoopEndsItOnAll) {
  const Stencil stencil{smoothing};
  const Plate plate{stream(), {18, 8}};
  const mpi::BoundStencil bound = plate.bind(stencil);
  const LoopOptions options{.plan = LoopPlan{}};
  run_kernels(stencil, [&] {
    bound.iterate(stream(), 2, feed, options);
    expect_refusal("enough",
                   [&, end = std::chrono::steady_clock::now() + std::chrono::milliseconds{300}] {
                     const detail::InterruptScope scope{[&] {
                       if (own_rank() == 0 && std::chrono::steady_clock::now() > end) {
                         throw ArgumentError{"enough"};
                       }
                     }};
                     bound.iterate(stream(), std::int64_t{1} << 40, feed, options);
                   });
    bound.iterate(stream(), 2, feed, options);
    EXPECT_EQ(bound.fetch("change"), 0);
  });
}

}  // namespace
}  // namespace kiln::test
