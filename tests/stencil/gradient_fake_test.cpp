// What a Gradient allocates, gives and refuses.

#include <complex>

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

/// Notes the most bytes that were held at once.
struct Meter : Allocator {
  void* allocate(StreamRef /*stream*/, std::size_t bytes) override {
    most = std::max(most, held += bytes);
    return ::operator new(bytes, std::align_val_t{256});
  }
  void deallocate(StreamRef /*stream*/, void* address, std::size_t bytes) noexcept override {
    held -= bytes;
    ::operator delete(address, std::align_val_t{256});
  }

  std::size_t held = 0;
  std::size_t most = 0;
};

class GradientUse : public FakeDriverTest {
 protected:
  template <class T = float>
  AnyArrayView array(const Extents& shape) {
    const std::size_t bytes = AnyArrayView{nullptr, type_of<T>(), shape}.size() * sizeof(T);
    return {memory_.emplace_back(stream, bytes).data(), type_of<T>(), shape};
  }

  Gradient shot(GradientOptions options, std::vector<StencilArgument> more = {}) {
    for (const StencilArgument& usual : arguments_) {
      more.insert(more.end(),
                  std::ranges::count(more, usual.name, &StencilArgument::name) == 0 ? 1 : 0, usual);
    }
    options.steps = 60;
    options.feed = {{"previous", "u"}, {"u", "next"}};
    return {wave_, more, options};
  }

  void TearDown() override {
    memory_.clear();
    checks_leaks = false;  // The stream and the stencil outlast it.
    FakeDriverTest::TearDown();
  }

  Stream stream;

 private:
  Stencil wave_{
      "next[0,0] = 2*u - previous[0,0] + m[0,0] * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u)\n"
      "next[sources] += wavelet[step()]\ntraces[step()] = next[receivers]\nenergy += next**2"};
  std::vector<Buffer<std::byte>> memory_;
  std::vector<StencilArgument> arguments_{{"m", array({256, 256})},
                                          {"sources", array({1, 2})},
                                          {"receivers", array({5, 2})},
                                          {"wavelet", array(60)}};
};

TEST_F(GradientUse, WorksOutTheResultsThatWereNotGiven) {
  std::vector<std::string> results;
  for (const auto& [name, model] : shot({}, {{"u", array<double>({3, 256, 256})}}).results()) {
    results.push_back(name + " " + to_string(model.shape()) + " " +
                      std::to_string(model.element().size));
  }
  EXPECT_THAT(results, ElementsAre("energy () 8", "previous (3, 256, 256) 8", "traces (3, 60, 5) 8",
                                   "u (3, 256, 256) 8"));
}

TEST_F(GradientUse, StaysWithinItsMemory) {
  constexpr std::size_t for_points = 32 << 10;
  const AnyArrayView by_m = array({256, 256});
  const AnyArrayView seed = array({60, 5});
  const Gradient roomy = shot({.by = {"m"}});
  const std::size_t least = roomy.least_bytes();
  std::vector<std::size_t> launches;
  for (const std::size_t memory : {least, (least + roomy.bytes()) / 2, 100 * least}) {
    const auto meter = std::make_shared<Meter>();
    MemoryPool{}.set_allocator(meter);
    const Gradient gradient = shot({.by = {"m"}, .memory = memory});
    fake::clear_record();
    gradient.forward(stream, {});
    gradient.backward(stream, {{"traces", seed}, {"energy", 1}}, {{"m", by_m}});
    MemoryPool{}.set_allocator(nullptr);
    launches.push_back(fake::record().launches.size());
    EXPECT_LE(gradient.bytes(), std::min(memory, roomy.bytes()));
    EXPECT_LE(meter->most, gradient.bytes() + for_points);
    EXPECT_GE(meter->most, gradient.bytes() * 2 / 3);
  }
  EXPECT_TRUE(launches[0] > launches[1] && launches[1] > launches[2]);
  fake::clear_record();
  EXPECT_ERROR(ArgumentError, "the least that would do is " + std::to_string(least),
               shot({.by = {"m"}, .memory = least - 1}));
  EXPECT_THAT(fake::record().launches, IsEmpty());
}

TEST_F(GradientUse, RecordsItsStepsWithNoCopyAndSortsItsPointsOnce) {
  const Stencil wave{
      "next[0] = 2*u - previous[0] + m[0] * (u[-1] + u[1] - 2*u)\nnext[at] += wavelet[step()]"};
  const Gradient gradient{wave,
                          {{"m", array(4096)}, {"at", array(1)}, {"wavelet", array(900)}},
                          {.by = {"m"}, .steps = 900, .feed = {{"previous", "u"}, {"u", "next"}}}};
  gradient.forward(stream, {});
  fake::clear_record();
  gradient.backward(stream, {{"u", array(4096)}}, {{"m", array(4096)}});
  const auto launches = [](const char* symbol) {
    return std::ranges::count(fake::record().launches, symbol, &fake::Launch::symbol);
  };
  EXPECT_EQ(launches("order_1"), 1);
  EXPECT_LT(launches("transfer") + fake::record().count("cuMemcpyAsync"), 900 / 3);
}

TEST_F(GradientUse, RefusesByNameWhatHasNoGradient) {
  EXPECT_ERROR(ArgumentError, "by sources, as it holds the positions", shot({.by = {"sources"}}));
  EXPECT_ERROR(ArgumentError, "by next, as it only feeds a state", shot({.by = {"next"}}));
  EXPECT_ERROR(ArgumentError, "by traces, as it is a series that", shot({.by = {"traces"}}));
  EXPECT_ERROR(ArgumentError, "by speed, as it is no field", shot({.by = {"speed"}}));
  EXPECT_ERROR(ArgumentError, "by m, as its elements are int",
               shot({.by = {"m"}}, {{"m", array<int>({9, 9})}}));
  EXPECT_ERROR(ArgumentError,
               "no gradient of m; the floating results are energy, previous, traces, u",
               shot({.by = {"m"}, .of = {"m"}}));
  const Stencil copy{"out[0] = x[0]"};
  EXPECT_ERROR(StencilError, "is complex",
               Gradient(copy, {{"x", array<std::complex<float>>(4)}}, {.by = {"x"}}));
  EXPECT_ERROR(
      StencilError, "x has the shape (5) on a grid of (4)",
      Gradient(copy, {{"x", array(5)}, {"out", array(4)}}, {.by = {"x"}, .box = Box{0, 4}}));
}

TEST_F(GradientUse, ChecksTheArraysOfEachCall) {
  const AnyArrayView m = array({256, 256});
  const AnyArrayView other = array({256, 256});
  const Gradient gradient = shot({.by = {"m"}}, {{"m", m}});
  EXPECT_ERROR(ArgumentError, "needs the checkpoints of a forward run",
               gradient.backward(stream, {}, {{"m", other}}));
  EXPECT_ERROR(ArgumentError, "result u overlaps an array of m",
               gradient.forward(stream, {{"u", m}}));
  EXPECT_ERROR(ArgumentError, "next is no result", gradient.forward(stream, {{"next", other}}));
  EXPECT_ERROR(ArgumentError, "the checkpoints need",
               gradient.forward(stream, {}, Buffer<std::byte>{stream, 16}));
  EXPECT_ERROR(ArgumentError, "of the shape (60, 5)",
               gradient.backward(stream, {{"traces", other}}, {}));
  EXPECT_ERROR(ArgumentError, "the seed of u is a number",
               gradient.backward(stream, {{"u", 1}}, {}));
  EXPECT_ERROR(ArgumentError, "`by` lacks it", gradient.backward(stream, {}, {{"u", other}}));
  EXPECT_ERROR(ArgumentError, "overlaps an array of u",
               gradient.backward(stream, {{"u", other}}, {{"m", other}}));
  EXPECT_THAT(fake::record().launches, IsEmpty());
}

}  // namespace
}  // namespace kiln::test
