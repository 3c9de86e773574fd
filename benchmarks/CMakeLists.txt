find_package(benchmark REQUIRED)

add_library(kiln_contest STATIC contest.cpp raw_nvrtc.cpp)
target_link_libraries(kiln_contest PUBLIC kiln::kiln benchmark::benchmark fmt::fmt kiln_cuda_headers)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
kiln_embed(kiln_contest NAME benchmark_kernels BASE_DIR kernels FILES ${kernels})
target_include_directories(kiln_contest PUBLIC "${CMAKE_CURRENT_BINARY_DIR}/kiln_embed/kiln_contest")

add_executable(kiln_benchmark launch.cpp lookup.cpp compile.cpp cache.cpp service.cpp stencils.cpp time_loops.cpp)
kiln_compile_by_folder(kiln_benchmark)
target_link_libraries(kiln_benchmark PRIVATE kiln_contest kiln::c ${CMAKE_DL_LIBS})
kiln_embed(kiln_benchmark NAME reduction_kernels BASE_DIR ../examples/fusion FILES operator.cu reduce.cu)

add_library(kiln_bare_launches OBJECT bare_launches.cpp)  # python_launch.py compiles its own.

add_executable(kiln_overhead_benchmark overhead.cpp)
target_link_libraries(kiln_overhead_benchmark PRIVATE kiln_contest kiln_fake_driver)
