#include <cstdio>
#include <kiln/mpi.hpp>

int main(int count, char** arguments) {
  MPI_Init(&count, &arguments);
  try {
    const kiln::mpi::Domain domain{MPI_COMM_WORLD, 1};
  } catch (const kiln::ArgumentError& error) {
    std::puts(error.what());
  }
  return MPI_Finalize();
}
