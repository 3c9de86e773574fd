cmake_minimum_required(VERSION 3.22)
project(consumer CXX)

if(KILN_SOURCE_DIR)
  add_subdirectory("${KILN_SOURCE_DIR}" kiln)
else()
  find_package(kiln 0.1 REQUIRED)
endif()

add_library(own_files OBJECT main.cpp)
target_link_libraries(own_files PUBLIC kiln::kiln)
set_target_properties(own_files PROPERTIES OPTIMIZE_DEPENDENCIES ON)
kiln_embed(own_files NAME kernels NAMESPACE app BASE_DIR kernels FILES scale.cu lib/real.cuh)

add_executable(consumer)
target_link_libraries(consumer PRIVATE own_files)
