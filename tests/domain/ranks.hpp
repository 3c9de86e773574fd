#pragma once

#include "helpers/gpu_test.hpp"
#include "kiln/mpi.hpp"

// The tests in this folder run under mpirun, each on all ranks. Like those of stencil/sweeps.cpp,
// they run on the GPU and in the emulation of it.
namespace kiln::test {

inline int own_rank() {
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  return rank;
}

inline int rank_count() {
  int count = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &count);
  return count;
}

/// All ranks are on the device of `GpuTest`.
inline mpi::Domain domain_of(const Extents& shape, mpi::DomainOptions options = {}) {
  options.device = Device{0};
  return {MPI_COMM_WORLD, shape, options};
}

}  // namespace kiln::test
