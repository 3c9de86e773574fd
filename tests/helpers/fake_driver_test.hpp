#pragma once

#include <cstring>

#include "fake_driver/fake_driver.hpp"
#include "helpers/servers.hpp"
#include "helpers/testing.hpp"

namespace kiln::test {

/// The feed of most tests of time loops.
inline const Feed pair{{"u", "next"}};

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(T)};
}

/// Starts each test with an empty record, and checks that it leaks nothing and leaves the thread
/// without a context, as it found it.
class FakeDriverTest : public ::testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(Device{1}.name(), "Fake GPU 1");
    release_all();
    live_before_ = fake::live_objects();
    fake::clear_record();
  }

  void TearDown() override {
    fake::clear_record();
    fake::destroy_graphs();
    EXPECT_TRUE(!checks_leaks || eventually([&] {
      release_all();
      return fake::live_objects() == live_before_;
    }));
    EXPECT_EQ(fake::current_context(), nullptr);
  }

  /// Leaves nothing that Kiln has kept or put off.
  static void release_all() {
    set_kept_code_max_size(0);
    for (const int device : {0, 1}) {
      MemoryPool{Device{device}}.trim();
    }
    set_kept_code_max_size(256 << 20);
  }

  /// The calls so far that would have held up the host until the device was idle.
  static int device_waits() {
    int waits = 0;
    for (const char* name : {"cuCtxSynchronize", "cuLibraryUnload", "cuMemFree", "cuMemFreeHost"}) {
      waits += fake::record().count(name);
    }
    return waits;
  }

  static Kernel kernel(std::string_view name) {
    static const ObjectCode code = compile(test_data("runtime.cu"));
    return Module{code}.kernel(name);
  }

  /// The bytes that the driver is given for each parameter.
  template <class... Arguments>
  static std::vector<std::string> sent(const Kernel& target, const Arguments&... arguments) {
    fake::record().argument_sizes.clear();
    for (const Parameter& parameter : target.signature().parameters) {
      fake::record().argument_sizes.push_back(parameter.type.size);
    }
    launch(Stream{}, {}, target, arguments...);
    return fake::record().launches.back().arguments;
  }

  static void set_current(CUcontext context) {
    reinterpret_cast<CUresult (*)(CUcontext)>(fake::function("cuCtxSetCurrent"))(context);
  }

  bool checks_leaks = true;

 private:
  int live_before_ = 0;
};

}  // namespace kiln::test
