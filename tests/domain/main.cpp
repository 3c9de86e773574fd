#include "domain/ranks.hpp"

// The ranks share one new folder of compiled code, so that only one of them compiles each kernel.
int main(int count, char** arguments) {
  using namespace kiln::test;
  int threads = 0;
  MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED, &threads);
  const TemporaryFolder own;
  std::array<char, 4096> folder{};
  own.path().native().copy(folder.data(), folder.size() - 1);
  MPI_Bcast(folder.data(), folder.size(), MPI_CHAR, 0, MPI_COMM_WORLD);
  ::setenv("KILN_CACHE", "on", 1);
  ::setenv("KILN_CACHE_DIR", folder.data(), 1);
  ::setenv("KILN_EMULATED_CODE", folder.data(), 1);
  ::setenv("KILN_TUNING_DIR", "/dev/null/none", 1);
  ::unsetenv("KILN_REMOTE_CACHE");
  ::testing::GTEST_FLAG(brief) = own_rank() > 0;
  ::testing::InitGoogleMock(&count, arguments);
  const int status = RUN_ALL_TESTS();
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Finalize();
  return status;
}
