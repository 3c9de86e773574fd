#include <fmt/core.h>

#include "helpers/fake_driver_test.hpp"

namespace kiln::test {
namespace {

[[noreturn]] void launch_with_no_toolkit(const TemporaryFolder& folder) {
  set_toolkit_root(folder.path());
  const Kernel kernel = Module{ObjectCode::from_file(folder / "k.kiln")}.kernel("k<float>");
  launch(Stream{}, {}, kernel, nullptr, 1);
  fmt::print(stderr, "{} {}", toolkit_info().nvrtc.found, to_string(kernel.info()));
  fs::remove_all(folder.path());
  std::_Exit(0);
}

TEST(NoNvrtc, AFatbinLoadsWithItsNamesAndSignatures) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const TemporaryFolder folder;
  folder.write("k.cu",
               "struct P { char c; }; template <class T> __global__ void k(const P* p, T a) {}");
  const Outcome made =
      run("kiln compile k.cu --arch sm_80,sm_90 --kernel 'k<float>' -o k.kiln", folder.path());
  if (made.errors.find("libnvfatbin") != std::string::npos) {
    GTEST_SKIP() << "needs nvFatbin";
  }
  EXPECT_EXIT(launch_with_no_toolkit(folder), ::testing::ExitedWithCode(0),
              "false k<float>.const P., float.");
}

}  // namespace
}  // namespace kiln::test
