#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

using Pool = FakeDriverTest;

/// Has room for one block, which comes free only by a trim.
struct OneBlock final : Allocator {
  void* allocate(StreamRef /*stream*/, std::size_t /*bytes*/) override {
    if (std::exchange(is_taken, true)) {
      throw std::bad_alloc{};
    }
    return block.data();
  }
  void deallocate(StreamRef stream, void* /*address*/, std::size_t bytes) noexcept override {
    returned.emplace_back(stream.handle(), bytes);
  }
  void trim() override { is_taken = returned.empty(); }

  alignas(256) std::array<char, 256> block{};
  bool is_taken = false;
  std::vector<std::pair<CUstream, std::size_t>> returned;
};

TEST_F(Pool, KeepsItsCapOfUnusedMemoryBesideWhatIsInUse) {
  const MemoryPool pool;
  const auto threshold = [&] {
    cuuint64_t bytes = 0;
    reinterpret_cast<decltype(&cuMemPoolGetAttribute)>(fake::function("cuMemPoolGetAttribute"))(
        pool.handle(), CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &bytes);
    return bytes;
  };
  const std::size_t usual = pool.max_size();
  EXPECT_EQ(usual, 1 << 30);
  pool.set_max_size(1000);
  Buffer<char> buffer{Stream{}, 24};
  EXPECT_EQ(threshold(), 1024);
  pool.set_max_size(SIZE_MAX);
  EXPECT_EQ(threshold(), SIZE_MAX);
  pool.set_max_size(usual);
  buffer = {};
  EXPECT_EQ(threshold(), usual);
}

TEST_F(Pool, TrimsBeforeItFails) {
  const Stream stream;
  fake::record().device_memory = 1000;
  Buffer<char>{stream, 600}.mark_exported();
  const Buffer<char> second{stream, 600};
  EXPECT_GT(fake::record().count("cuMemPoolTrimTo"), 0);
  EXPECT_ERROR(DriverError, "cannot allocate 600 bytes", Buffer<char>(stream, 600));
}

TEST_F(Pool, GivesWayToTheHostsAllocator) {
  const auto own = std::make_shared<OneBlock>();
  const Stream stream;
  MemoryPool{}.set_allocator(own);
  Buffer<int> buffer{stream, 4};
  EXPECT_EQ(static_cast<void*>(buffer.data()), own->block.data());
  EXPECT_ERROR(DriverError, "OUT_OF_MEMORY", Buffer<int>(stream, 1));
  buffer = {};
  buffer = {stream, 2};
  MemoryPool{}.set_allocator(nullptr);
  EXPECT_EQ(fake::record().count("cuMemAllocFromPoolAsync"), 0);
  buffer = {stream, 1};
  EXPECT_THAT(own->returned,
              ElementsAre(std::pair{stream.handle(), 16}, std::pair{stream.handle(), 8}));
  EXPECT_EQ(MemoryPool{}.used(), 4);
}

TEST_F(Pool, ADeviceWithoutPoolsStillAllocates) {
  checks_leaks = false;
  fake::reset_device(0);  // Its pool is made anew.
  fake::record().failures["cuMemPoolCreate"] = CUDA_ERROR_NOT_SUPPORTED;
  {
    const Stream stream;
    EXPECT_THAT(Buffer(stream, std::vector{1, 2}).to_vector(stream), ElementsAre(1, 2));
    EXPECT_EQ(device_waits(), 0);
    stream.device().synchronize();
    EXPECT_EQ(fake::record().count("cuMemFree"), 1);
  }
  fake::reset_device(0);
}

}  // namespace
}  // namespace kiln::test
