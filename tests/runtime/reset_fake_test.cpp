#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

#define EXPECT_STALE(...) EXPECT_ERROR(DriverError, "has since been reset", __VA_ARGS__)

class Reset : public FakeDriverTest {
 protected:
  Reset() { checks_leaks = false; }  // What the reset took is never released.
};

TEST_F(Reset, OldObjectsThrowAndAreDroppedWithoutACall) {
  {
    const Stream old;
    const Event event{old};
    const Buffer<float> buffer{old, 4};
    const PinnedBuffer<float> pinned{4};
    const Graph graph = Graph::capture(old, [&] { fill(old, Buffer<int>{old, 1}, 0); });
    const Kernel saxpy = kernel("saxpy");
    const BoundStencil bound = Stencil{"total += u[0]"}.bind({{"u", ArrayView{buffer, 4}}});
    launch(old, {}, saxpy, 1, buffer, buffer, 4);
    bound.run(old);
    fake::reset_device(0);

    const StreamRef fresh = StreamRef::legacy(Device{0});
    const Kernel nothing = kernel("nothing");
    fake::clear_record();
    EXPECT_STALE(old.synchronize());
    EXPECT_STALE(launch(old, {}, nothing));
    EXPECT_STALE(Buffer<int>(old, 1));
    EXPECT_STALE(event.query());
    EXPECT_STALE(event.record(fresh));
    EXPECT_STALE(fresh.wait(event));
    EXPECT_STALE(graph.launch(fresh));
    EXPECT_STALE(fill(fresh, buffer, 0));
    EXPECT_STALE(buffer.to_vector(fresh));
    EXPECT_STALE(launch(fresh, {}, kernel("saxpy"), 1, buffer, nullptr, 0));
    EXPECT_STALE(launch(fresh, {}, saxpy, 1, nullptr, nullptr, 0));  // Its module has variables.
    EXPECT_STALE(bound.run(fresh));
    EXPECT_THAT(fake::record().launches, IsEmpty());
    fake::clear_record();
  }
  Device{0}.synchronize();
  for (const char* name : {"cuEventDestroy", "cuGraphDestroy", "cuMemFreeAsync", "cuMemFreeHost"}) {
    EXPECT_EQ(fake::record().count(name), 0) << name;
  }
  EXPECT_EQ(fake::record().count("cuStreamDestroy"), 0);
}

TEST_F(Reset, NewObjectsWorkAndSoDoOtherDevices) {
  const Stream other{Device{1}};
  const Buffer kept{other, std::vector{7}};
  Device{0}.make_current();
  Buffer<int>{Stream{}, 4}.mark_exported();
  fake::reset_device(0);
  const Stream stream;
  EXPECT_THAT(Buffer(stream, std::vector{1, 2}).to_vector(stream), ElementsAre(1, 2));
  Graph::capture(stream, [&] { launch(stream, {}, kernel("nothing")); }).launch(stream);
  EXPECT_THAT(kept.to_vector(other), ElementsAre(7));
  set_current(nullptr);
}

TEST_F(Reset, CodeGoesOnUnlessItHadVariables) {
  const Program plain{"__global__ void k() {}"};
  const std::string counting = "__device__ int n; __global__ void k() { ++n; }";
  const Program counter{counting};
  launch(Stream{}, {}, plain.kernel("k"));
  launch(Stream{}, {}, counter.kernel("k"));
  fake::reset_device(0);
  fake::clear_record();
  launch(Stream{}, {}, plain.kernel("k"));
  EXPECT_EQ(fake::record().count("cuKernelGetFunction"), 1);
  EXPECT_STALE(launch(Stream{}, {}, counter.kernel("k")));
  launch(Stream{}, {}, Program{counting}.kernel("k"));
  EXPECT_EQ(fake::record().launches.size(), 2);
}

}  // namespace
}  // namespace kiln::test
