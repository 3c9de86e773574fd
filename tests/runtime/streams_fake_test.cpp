#include <thread>
#include <unordered_set>

#include "helpers/fake_driver_test.hpp"

namespace theirs {

struct Libcudacxx {
  CUstream handle;
  CUstream get() const { return handle; }
};

struct Rmm {
  CUstream handle;
  CUstream value() const { return handle; }
};

struct Torch {
  CUstream handle;
  signed char device;
  CUstream stream() const { return handle; }
  signed char device_index() const { return device; }
};

struct Queue {
  CUstream hidden;
  friend CUstream native_stream(const Queue& queue) { return queue.hidden; }
};

}  // namespace theirs

namespace kiln::test {
namespace {

static_assert(!std::is_convertible_v<std::nullptr_t, StreamRef>);
static_assert(!StreamLike<int> && !StreamLike<void*> && !StreamLike<std::unique_ptr<int>>);

using Streams = FakeDriverTest;

TEST_F(Streams, DevicesAreCheckedAndStartNoContext) {
  EXPECT_EQ(Device::count(), 2);
  EXPECT_EQ(Device{1}.arch(), "sm_80");
  EXPECT_EQ(Device{0}.compute_capability(), 90);
  EXPECT_EQ(Device::current(), Device{0});
  EXPECT_EQ(fake::record().count("cuDevicePrimaryCtxRetain"), 0);
  EXPECT_ERROR(ArgumentError, "no device 2: this process sees 2", Device{2});
  EXPECT_ERROR(ArgumentError, "no device -1", Device{-1});
}

TEST_F(Streams, HaveTheirOptionsAndDevice) {
  const Stream stream{Device{1}, {.priority = -2, .blocking = true}};
  EXPECT_EQ(stream.priority(), -2);
  EXPECT_TRUE(stream.is_blocking());
  EXPECT_FALSE(Stream{}.is_blocking());
  EXPECT_EQ(stream.context(), Device{1}.context());
  EXPECT_EQ(StreamRef{stream.handle()}.device(), Device{1});
}

TEST_F(Streams, OtherLibrariesTypesFitUnchanged) {
  CUstream handle = fake::create_stream(Device{1}.context());
  EXPECT_EQ(StreamRef{theirs::Libcudacxx{handle}}.handle(), handle);
  EXPECT_EQ(StreamRef{theirs::Rmm{handle}}.handle(), handle);
  EXPECT_EQ(StreamRef{theirs::Queue{handle}}.handle(), handle);
  EXPECT_EQ(StreamRef(theirs::Torch{nullptr, 1}), StreamRef::legacy(Device{1}));
}

TEST_F(Streams, CompareAndHashByIdentity) {
  const Stream first;
  const Stream second;
  const std::unordered_set<StreamRef> set{first,
                                          Stream{first},
                                          first.handle(),
                                          second,
                                          StreamRef::legacy(Device{0}),
                                          StreamRef::legacy(Device{1}),
                                          StreamRef::per_thread(Device{0})};
  EXPECT_EQ(set.size(), 5);
  EXPECT_EQ(std::hash<Stream>{}(first), std::hash<StreamRef>{}(first.handle()));
}

TEST_F(Streams, QueryTellsBusyFromBroken) {
  const Stream stream;
  fake::record().failures["cuStreamQuery"] = CUDA_ERROR_NOT_READY;
  EXPECT_FALSE(stream.query());
  EXPECT_TRUE(stream.query());
  fake::record().failures["cuStreamQuery"] = CUDA_ERROR_LAUNCH_FAILED;
  EXPECT_THROW(stream.query(), DriverError);
}

TEST_F(Streams, TheCurrentOneIsPerThreadAndPerDevice) {
  const Stream on_zero{Device{0}};
  const Stream on_one{Device{1}};
  {
    const StreamScope outer{on_zero};
    const StreamScope inner{on_one};
    EXPECT_EQ(current_stream(), on_one);
    EXPECT_EQ(current_stream(Device{0}), on_zero);
    std::jthread{[] { EXPECT_EQ(current_stream(Device{1}), StreamRef::legacy(Device{1})); }}.join();
  }
  EXPECT_EQ(current_stream(), StreamRef::legacy(Device{0}));
}

TEST_F(Streams, ScopesKeepThemAliveAndMayEndOutOfOrder) {
  auto outer = std::make_unique<StreamScope>(Stream{});
  const Stream stream;
  const StreamScope inner{stream};
  EXPECT_EQ(fake::record().count("cuStreamDestroy"), 0);
  outer.reset();
  EXPECT_EQ(current_stream(), stream);
  EXPECT_EQ(fake::record().count("cuStreamDestroy"), 1);
}

TEST_F(Streams, WaitAcrossDevicesWithoutBlockingTheHost) {
  Stream{Device{0}}.wait(Stream{Device{1}});
  EXPECT_EQ(fake::record().count("cuStreamWaitEvent"), 1);
  EXPECT_EQ(
      fake::record().count("cuStreamSynchronize") + fake::record().count("cuEventSynchronize"), 0);
}

TEST_F(Streams, MisusedEventsSayHow) {
  const Stream stream;
  EXPECT_ERROR(ArgumentError, "timing option", Event{stream} - Event{stream});
  const Event unrecorded{Device{0}, {.timing = true}};
  EXPECT_ERROR(ArgumentError, "not been recorded", Event(stream, {.timing = true}) - unrecorded);
  EXPECT_ERROR(ArgumentError, "on device 1", unrecorded.record(Stream{Device{1}}));
}

}  // namespace
}  // namespace kiln::test
