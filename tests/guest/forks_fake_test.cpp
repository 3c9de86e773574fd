#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using ForkAfterCuda = FakeDriverTest;

TEST_F(ForkAfterCuda, TheChildMakesNoCallToTheDriverAndIsToldWhy) {
  struct Held {
    Kernel kernel;
    Stream stream{};
    Event event{stream};
    Buffer<float> buffer{stream, 4};
    PinnedBuffer<float> pinned{4};
    Graph graph = Graph::capture(stream, [this] { launch(stream, {}, kernel); });
  };
  auto held = std::make_unique<Held>(Held{kernel("nothing")});
  const auto in_child = [&] {
    fake::clear_record();
    const CapturedLog log{LogLevel::warning};
    EXPECT_ERROR(DriverError, "was forked", launch(held->stream, {}, held->kernel));
    EXPECT_ERROR(DriverError, "was forked", Program{""}.compile());
    held.reset();
    std::exit(!HasFailure() && fake::record().calls.empty() && log.messages().empty() ? 0 : 1);
  };
  EXPECT_EXIT(in_child(), ::testing::ExitedWithCode(0), "");
  held->graph.launch(held->stream);
}

}  // namespace
}  // namespace kiln::test
