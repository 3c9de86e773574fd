// A bind with the same arrays takes over what an earlier one has left.

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

class Rebinding : public FakeDriverTest {
 protected:
  static BoundStencil bind(const Stencil& stencil, double scale, std::size_t output = 2,
                           const BindOptions& options = {}, std::int64_t side = 8) {
    return stencil.bind({{"u", ArrayView{std::bit_cast<float*>(1UL << 36), {side, side}}},
                         {"v", ArrayView{std::bit_cast<float*>(output << 36), {side, side}}},
                         {"s", scale}},
                        options);
  }

  /// The first bytes of the arguments of its sweep.
  static std::string sent_by(const BoundStencil& bound) {
    constexpr std::size_t size = 280;
    fake::record().argument_sizes = {size};
    bound.run(Stream{});
    return fake::record().launches.back().arguments.at(0);
  }

  static int allocations() { return fake::record().count("cuMemAllocFromPoolAsync"); }

  const std::string scaled = "v[0,0] = s * u[1,0]";
  const std::string summed = scaled + "; total += v[0,0]";
};

TEST_F(Rebinding, TakesTheNewScalarsArraysAndOptions) {
  const Stencil stencil{scaled};
  const BindOptions boxed{.box = Box{{1, 1}, {3, 3}}};
  sent_by(bind(stencil, 1));
  EXPECT_THAT(sent_by(bind(stencil, 0.375)), HasSubstr(bytes_of(0.375)));
  EXPECT_EQ(sent_by(bind(stencil, 2)), sent_by(bind(Stencil{scaled}, 2)));
  EXPECT_EQ(sent_by(bind(stencil, 2, 3)), sent_by(bind(Stencil{scaled}, 2, 3)));
  EXPECT_EQ(bind(stencil, 2, 2, boxed).box(), boxed.box);
  EXPECT_ERROR(StencilError, "overlaps", bind(stencil, 2, 1));
}

TEST_F(Rebinding, SharesNothingWithOneThatIsStillHeld) {
  const Stencil stencil{scaled};
  const BoundStencil first = bind(stencil, 0.375);
  const BoundStencil second = bind(stencil, 5);
  EXPECT_THAT(sent_by(first), HasSubstr(bytes_of(0.375)));
  EXPECT_THAT(sent_by(second), HasSubstr(bytes_of(5.0)));
}

TEST_F(Rebinding, KeepsTheRoomForReductionsOnlyForTheSameStream) {
  const Stencil stencil{summed};
  const Stream stream;
  for (int call = 0; call < 3; ++call) {
    bind(stencil, call).run(stream);
  }
  EXPECT_EQ(allocations(), 1);
  EXPECT_ERROR(ArgumentError, "before a sweep has run", bind(stencil, 1).fetch(stream, "total"));
  bind(stencil, 1).run(stream);
  const Stream other;
  fake::record().waits.clear();
  bind(stencil, 1).run(other);
  EXPECT_EQ(allocations(), 3);
  EXPECT_THAT(fake::record().waits,
              ::testing::Not(::testing::Contains(::testing::Key(other.handle()))));
}

TEST_F(Rebinding, SharesNoRoomWithAGraph) {
  const Stencil stencil{summed};
  const Stream stream;
  bind(stencil, 1).run(stream);
  const Graph graph = Graph::capture(stream, [&] { bind(stencil, 1).run(stream); });
  EXPECT_EQ(allocations(), 2);
  bind(stencil, 1).run(stream);
  EXPECT_EQ(allocations(), 3);
}

TEST_F(Rebinding, KeepsNoLargeScratchArray) {
  const Stencil stencil{"t = s * v[1,0] + u[0,0]; v[0,0] = t"};
  bind(stencil, 1, 2, {}, 2048).run(Stream{});
  ASSERT_EQ(allocations(), 1);
  EXPECT_EQ(fake::record().count("cuMemFreeAsync"), 1);
}

TEST_F(Rebinding, WorksAfterAResetOfTheDevice) {
  checks_leaks = false;
  const Stencil stencil{summed};
  bind(stencil, 1).run(Stream{});
  fake::reset_device(0);
  fake::record().launches.clear();
  bind(stencil, 1).run(Stream{});
  EXPECT_EQ(fake::record().launches.size(), 2);
}

}  // namespace
}  // namespace kiln::test
