# Programs that use an installed Kiln 0.2. Each exits with 77 where there is no GPU.
cmake_minimum_required(VERSION 3.22)
project(kiln_compatibility_0_2 LANGUAGES C CXX)

find_package(kiln REQUIRED OPTIONAL_COMPONENTS mpi)
find_package(CUDAToolkit)

add_executable(shipped shipped.cpp)
target_link_libraries(shipped PRIVATE kiln::kiln)
option(WITH_FATBIN "Build a fatbin into shipped, which takes nvFatbin" OFF)
if(WITH_FATBIN)
  kiln_add_fatbin(shipped NAME gain_code SOURCE gain.cu ARCHS sm_80 sm_90 KERNELS "gain<float>"
                  DEFINES INDEX=int)
endif()

add_executable(sounding sounding.cpp)
target_link_libraries(sounding PRIVATE kiln::kiln)

if(CUDAToolkit_FOUND)
  add_executable(polynomial polynomial.c)
  set_target_properties(polynomial PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
  target_link_libraries(polynomial PRIVATE kiln::c CUDA::cudart)
endif()

if(TARGET kiln::mpi)
  add_executable(plate plate.cpp)
  target_link_libraries(plate PRIVATE kiln::mpi)
endif()
