cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(KILN_SOURCE_DIR)
  add_subdirectory("${KILN_SOURCE_DIR}" kiln)
else()
  find_package(kiln 0.1 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE kiln::kiln)
kiln_embed(consumer NAME kernels NAMESPACE app BASE_DIR kernels FILES scale.cu lib/real.cuh)
