#pragma once

#include <cstring>

#include "fake_driver/fake_driver.hpp"
#include "helpers/testing.hpp"

namespace kiln::test {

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
    fake::record() = {};
  }

  void TearDown() override {
    EXPECT_EQ(fake::live_objects(), 0);
    EXPECT_EQ(fake::current_context(), nullptr);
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
};

}  // namespace kiln::test
