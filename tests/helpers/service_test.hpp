#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include "helpers/cache_test.hpp"
#include "helpers/servers.hpp"

namespace kiln::test {

using namespace std::chrono_literals;

class ServiceTest : public CacheTest {
 protected:
  ServiceTest() { options.arch = "sm_90"; }

  Program program(const std::string& source) const {
    return Program{source, SourceType::cpp, options};
  }
  Program small(int number) const {
    return program(
        fmt::format("extern \"C\" __global__ void k{0}(int* x) {{ *x = {0}; }}", number));
  }
  Program endless(int number = 0) const {
    return program(fmt::format("{}// {}", test_data("endless.cu"), number));
  }

  /// The children of the children of `host`.
  static std::vector<int> workers(int host = ::getpid()) {
    std::vector<int> all;
    for (const int helper : children_of(host)) {
      std::ranges::copy(children_of(helper), std::back_inserter(all));
    }
    return all;
  }

  /// Waits until NVRTC has been started that often.
  bool has_started(int runs) const {
    return eventually([&] { return log.count("running NVRTC") >= runs; });
  }

  TemporaryFolder scratch;
  ScopedVariable temporary{"TMPDIR", scratch.path()};
  CapturedLog log;
};

}  // namespace kiln::test
