find_package(GTest 1.11 CONFIG REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
include(GoogleTest)
add_compile_options(-O0)  # Tests spend their time in NVRTC, so optimising them is time lost.

add_library(kiln_testing STATIC helpers/main.cpp helpers/testing.cpp helpers/servers.cpp
            helpers/random_program.cpp)
kiln_compile_by_folder(kiln_testing)
# The tests of domains have a main of their own.
set_source_files_properties(helpers/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
file(GLOB data CONFIGURE_DEPENDS data/*.*)
kiln_embed(kiln_testing NAME data_files BASE_DIR data FILES ${data})
target_include_directories(kiln_testing PUBLIC .)
target_link_libraries(kiln_testing PUBLIC kiln::kiln kiln::c GTest::gmock fmt::fmt kiln_cuda_headers)
target_include_directories(kiln_testing SYSTEM PUBLIC "${KILN_CUDA_INCLUDE_DIR}/cccl")

# A file's name says what it needs: *_gpu_test a GPU, *_fake_test the stand-in, *_test neither.
file(GLOB host_tests CONFIGURE_DEPENDS */*_test.cpp)
file(GLOB gpu_tests CONFIGURE_DEPENDS */*_gpu_test.cpp)
file(GLOB fake_tests CONFIGURE_DEPENDS */*_fake_test.cpp)
list(REMOVE_ITEM host_tests ${gpu_tests} ${fake_tests})

function(kiln_add_tests name label)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE kiln_testing)
  kiln_compile_by_folder(${name})
  if(ARGC GREATER 5)
    target_precompile_headers(${name} PRIVATE helpers/testing.hpp)
  endif()
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST TEST_PREFIX ${label}. NO_PRETTY_VALUES
                       TEST_FILTER -Soak.* PROPERTIES LABELS ${label} TIMEOUT 300)
endfunction()

# The stencil compiler's passes and its interpreter are hidden in the library, so these are a copy.
file(GLOB compiler CONFIGURE_DEPENDS ../src/stencil/front/*.cpp ../src/stencil/ir/*.cpp
     ../src/stencil/transform/*.cpp ../src/stencil/adjoint/*.cpp)
list(FILTER compiler EXCLUDE REGEX "(binding|bind_series|broadcast).cpp")
add_library(kiln_stencil_compiler STATIC ${compiler} ../src/support/text.cpp)
set_target_properties(kiln_stencil_compiler PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(kiln_stencil_compiler PRIVATE -O1)
target_include_directories(kiln_stencil_compiler PUBLIC ../src)
target_link_libraries(kiln_stencil_compiler PUBLIC kiln::kiln fmt::fmt)

kiln_add_tests(kiln_tests host ${host_tests} ../src/service/resources.cpp)
target_link_libraries(kiln_tests PRIVATE nlohmann_json::nlohmann_json kiln_fusion kiln_stencil_compiler
                      kiln_planner)
set_source_files_properties(planner/ranking_test.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON COMPILE_DEFINITIONS
  "KILN_TIMINGS=\"${PROJECT_SOURCE_DIR}/tools/planner/timings/h200.txt\";KILN_WEIGHTS=\"${PROJECT_SOURCE_DIR}/src/stencil/schedule/weights.def\"")
add_dependencies(kiln_tests kiln_cli)

kiln_add_tests(kiln_fake_tests fake ${fake_tests})
target_link_libraries(kiln_fake_tests PRIVATE kiln_fake_driver kiln_planner)

add_executable(kiln_exit_check runtime/exit_check.cpp)
target_link_libraries(kiln_exit_check PRIVATE kiln::kiln)

# The same sweeps run on the GPU, and on the host under sanitizers.
add_library(kiln_sweeps OBJECT stencil/sweeps.cpp stencil/random_sweeps.cpp stencil/loops.cpp
            stencil/schemes.cpp stencil/stages.cpp stencil/random_schemes.cpp
            stencil/elements.cpp stencil/random_arrays.cpp stencil/points.cpp
            stencil/random_points.cpp stencil/tiles.cpp stencil/gradients.cpp)
kiln_compile_by_folder(kiln_sweeps)
target_link_libraries(kiln_sweeps PRIVATE kiln_testing nlohmann_json::nlohmann_json
                      kiln_stencil_compiler)
function(kiln_emulate target)  # Further arguments are flags for the kernels.
  # Hundreds of kernels begin with this header, so it is precompiled.
  set(header "${CMAKE_CURRENT_BINARY_DIR}/${target}.h")
  configure_file(data/emulated_cuda.h "${header}" COPYONLY)
  set(flags -std=c++17 -fPIC -w -fvisibility-inlines-hidden ${ARGN})
  add_custom_command(OUTPUT "${header}.gch" DEPENDS "${header}"
                     COMMAND "${CMAKE_CXX_COMPILER}" ${flags} -x c++-header "${header}" -o "${header}.gch")
  list(JOIN flags " " flags)
  target_sources(${target} PRIVATE stencil/emulator.cpp "${header}.gch")
  target_compile_definitions(${target} PRIVATE KILN_HOST_COMPILER="${CMAKE_CXX_COMPILER}"
    KILN_HOST_FLAGS="${flags}" KILN_EMULATED_CUDA="${header}"
    KILN_TRANSFER_SOURCE="${PROJECT_SOURCE_DIR}/kernels/pass/transfer.cuh")
  target_link_libraries(${target} PRIVATE kiln_fake_driver kiln_stencil_compiler ${CMAKE_DL_LIBS})
endfunction()
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")  # It cannot be combined with those.
  kiln_add_tests(kiln_emulated_tests emulated $<TARGET_OBJECTS:kiln_sweeps>)
  kiln_emulate(kiln_emulated_tests -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_libraries(kiln_emulated_tests PRIVATE -fsanitize=address,undefined)
endif()

kiln_add_tests(kiln_gpu_tests gpu ${gpu_tests} stencil/on_gpu.cpp $<TARGET_OBJECTS:kiln_sweeps>)
target_link_libraries(kiln_gpu_tests PRIVATE kiln_cudart kiln_fusion kiln_stencil_compiler)
add_dependencies(kiln_gpu_tests kiln_demo kiln_exit_check kiln_heat kiln_gray_scott kiln_acoustic
                 kiln_lattice_boltzmann kiln_fdtd kiln_shallow_water kiln_seismic
                 kiln_conjugate_gradients kiln_array_language)

# Each runs under mpirun. The emulated kernels are of the kinds that the sanitizers see above.
if(TARGET kiln::mpi)
  add_library(kiln_domains OBJECT domain/main.cpp domain/domains.cpp domain/random_programs.cpp)
  kiln_compile_by_folder(kiln_domains)
  target_link_libraries(kiln_domains PUBLIC kiln_testing kiln::mpi)
  add_executable(kiln_emulated_domain_tests)
  kiln_emulate(kiln_emulated_domain_tests)
  add_executable(kiln_gpu_domain_tests stencil/on_gpu.cpp)
  set(emulated_ranks 1 2 3 4 5 6)
  set(gpu_ranks 1 2 3 4 6 8)
  foreach(label emulated gpu)
    target_link_libraries(kiln_${label}_domain_tests PRIVATE kiln_domains)
    foreach(ranks IN LISTS ${label}_ranks)
      add_test(NAME ${label}.Domain.On${ranks}Ranks COMMAND "${MPIEXEC_EXECUTABLE}" --allow-run-as-root
               --oversubscribe --bind-to none -n ${ranks} $<TARGET_FILE:kiln_${label}_domain_tests>)
      set_tests_properties(${label}.Domain.On${ranks}Ranks PROPERTIES LABELS "${label};mpi" TIMEOUT 600
                           SKIP_REGULAR_EXPRESSION "needs a GPU")
    endforeach()
  endforeach()
endif()

add_test(NAME gpu.Soak COMMAND kiln_gpu_tests --gtest_filter=Soak.*)
set_tests_properties(gpu.Soak PROPERTIES LABELS gpu RUN_SERIAL ON SKIP_REGULAR_EXPRESSION "SKIPPED")

add_test(NAME Demo.CompilesLinksAndRunsIfItCan COMMAND kiln_demo)
set_tests_properties(Demo.CompilesLinksAndRunsIfItCan PROPERTIES ENVIRONMENT KILN_CACHE=off PASS_REGULAR_EXPRESSION
  "heat_step<float>\\(const float\\*, float\\*, int, float\\).*(launching needs a GPU| agrees with)")

add_subdirectory(package)

set(KILN_TEST_PYTHON "" CACHE FILEPATH "A Python that has the package and pytest installed")
if(KILN_TEST_PYTHON)
  foreach(label host fake frameworks gpu)
    add_test(NAME ${label}.Python COMMAND "${KILN_TEST_PYTHON}" -m pytest -p no:cacheprovider
                                          "${CMAKE_CURRENT_SOURCE_DIR}/python/${label}")
    set_tests_properties(${label}.Python PROPERTIES LABELS "${label};python")
  endforeach()
  set_tests_properties(fake.Python PROPERTIES ENVIRONMENT "KILN_FAKE_DRIVER=$<TARGET_FILE:kiln_fake_driver>")
  set_tests_properties(frameworks.Python PROPERTIES ENVIRONMENT
    "KILN_FAKE_DRIVER=$<TARGET_FILE:kiln_fake_driver>;PYTHONPATH=${PROJECT_SOURCE_DIR}/build/frameworks")
  set_tests_properties(gpu.Python PROPERTIES SKIP_REGULAR_EXPRESSION "= [0-9]+ skipped in ")
endif()
