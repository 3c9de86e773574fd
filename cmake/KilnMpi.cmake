# The target kiln::mpi, if there is an MPI. It is a header, so any MPI will do, whatever Kiln was
# built with.

find_package(MPI QUIET COMPONENTS CXX)
set(kiln_mpi_FOUND ${MPI_CXX_FOUND})
if(kiln_mpi_FOUND AND NOT TARGET kiln::mpi)
  add_library(kiln::mpi INTERFACE IMPORTED GLOBAL)
  target_link_libraries(kiln::mpi INTERFACE kiln::kiln MPI::MPI_CXX)
endif()
