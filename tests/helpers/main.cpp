#include <cstdlib>

#include "helpers/testing.hpp"

// A test that wants a cache makes its own, so none depends on another or touches the user's.
int main(int count, char** arguments) {
  ::setenv("KILN_CACHE", "off", 1);
  for (const char* name : {"KILN_CACHE_DIR", "KILN_CACHE_MAX_SIZE", "KILN_REMOTE_CACHE", "KILN_LOG",
                           "KILN_PCH_MAX_SIZE", "KILN_BACKEND", "KILN_NVCC_TIME_LIMIT"}) {
    ::unsetenv(name);
  }
  ::setenv("KILN_TUNING_DIR", "/dev/null/none", 1);
  ::testing::InitGoogleMock(&count, arguments);
  return RUN_ALL_TESTS();
}
