#pragma once

#include <cstdlib>
#include <optional>
#include <string_view>

#include "helpers/testing.hpp"

namespace kiln::test {

/// Skips where there is no GPU, or fails if `KILN_REQUIRE_GPU=1`.
class GpuTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (Device::count() == 0) {
      const char* const required = std::getenv("KILN_REQUIRE_GPU");
      ASSERT_FALSE(required != nullptr && std::string_view{required} == "1") << "there is no GPU";
      GTEST_SKIP() << "needs a GPU";
    }
    stream_ = std::make_unique<Stream>(device());
  }

  static Device device() { return Device{0}; }
  const Stream& stream() const { return *stream_; }

  static Module load(const std::string& source, const std::vector<std::string>& names = {}) {
    return Module{compile(source, CodeType::cubin, names, {.arch = device().arch()})};
  }

  /// Keeps `busy` occupied for some 50 ms, so that whatever fails to wait for it shows.
  static void delay(StreamRef busy) {
    static const Kernel spin = load(test_data("runtime.cu")).kernel("spin");
    launch(busy, {}, spin, 50'000'000);
  }

 private:
  std::unique_ptr<Stream> stream_;
};

}  // namespace kiln::test
