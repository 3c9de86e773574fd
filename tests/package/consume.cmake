# Builds and runs consumer/ against an installed copy of BUILD. Given SOURCE, it is a superproject
# instead, and Ninja only plans the library's build, which the other tests have.

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

set(ENV{KILN_CACHE} off)
file(REMOVE_RECURSE "${WORK}")
if(NOT SOURCE)
  run("${CMAKE_COMMAND}" --install "${BUILD}" --prefix "${WORK}/staged")
  file(RENAME "${WORK}/staged" "${WORK}/moved prefix")
  run("${WORK}/moved prefix/bin/kiln" --version)
endif()

file(COPY "${CMAKE_CURRENT_LIST_DIR}/consumer" DESTINATION "${WORK}")
run("${CMAKE_COMMAND}" -S "${WORK}/consumer" -B "${WORK}/build" -G "${GENERATOR}"
    "-DCMAKE_PREFIX_PATH=${WORK}/moved prefix" "-DKILN_SOURCE_DIR=${SOURCE}"
    "-DCMAKE_CXX_COMPILER=${COMPILER}" "-DCMAKE_CXX_FLAGS=${FLAGS}" "-DCUDAToolkit_ROOT=${CUDA_ROOT}")
if(SOURCE)
  run("${CMAKE_COMMAND}" --build "${WORK}/build" -- -n consumer)
  run("${CMAKE_COMMAND}" --build "${WORK}/build" --target CMakeFiles/includer.dir/includer.cpp.o)
  return()
endif()
run("${CMAKE_COMMAND}" --build "${WORK}/build")
file(REMOVE_RECURSE "${WORK}/consumer")  # The program must not need its kernel files.

execute_process(COMMAND "${WORK}/build/consumer" OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES "scale\\(double\\*, double\\)")
  message(FATAL_ERROR "The consumer printed: ${output}")
endif()

execute_process(COMMAND mpirun --allow-run-as-root --oversubscribe -n 2 "${WORK}/build/ranks"
                OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES "too small for 2 ranks.*too small for 2 ranks")
  message(FATAL_ERROR "The ranks printed: ${output}")
endif()
run(sh -ec "! ldd '${WORK}/build/consumer' | grep libmpi")

# The C API, by pkg-config. Its programs must outlast the C++ library's soname.
set(ENV{KILN_ARCH} sm_90)
set(ENV{PKG_CONFIG_PATH} "${WORK}/prefix/${LIBDIR}/pkgconfig")
file(CREATE_LINK "${WORK}/moved prefix" "${WORK}/prefix" SYMBOLIC)
foreach(compiler "cc -std=c99" "c++ -std=c++17 -xc++")
  run(sh -ec "cd '${WORK}'
    ${compiler} -Wall -Wextra -pedantic -Werror '${CMAKE_CURRENT_LIST_DIR}/../c/tour.c' -o tour $(pkg-config --cflags --libs kiln)
    LD_LIBRARY_PATH=prefix/${LIBDIR} ./tour
    test $(readelf -d tour | grep -c libkiln) = 1")
endforeach()
unset(ENV{KILN_ARCH})

execute_process(COMMAND "${WORK}/prefix/bin/kiln" info --json OUTPUT_VARIABLE info)
string(JSON has_nvfatbin GET "${info}" nvfatbin found)
if(has_nvfatbin)
  run("${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}/c_consumer" -B "${WORK}/c build" -G "${GENERATOR}"
      "-DCMAKE_PREFIX_PATH=${WORK}/moved prefix")
  run("${CMAKE_COMMAND}" --build "${WORK}/c build")
  execute_process(COMMAND "${WORK}/c build/shipped" OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
  if(NOT output MATCHES "scale\\(double\\*, double\\)")
    message(FATAL_ERROR "The C consumer printed: ${output}")
  endif()
else()
  message(WARNING "kiln_add_fatbin is not tested, as nvFatbin is missing")
endif()

# Programs that were written against releases. Without a GPU they stop half-way, with 77.
function(run_released)
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE status)
  if(NOT (status EQUAL 0 OR (status EQUAL 77 AND NOT "$ENV{KILN_REQUIRE_GPU}" STREQUAL "1")))
    message(FATAL_ERROR "${ARGN} ended with ${status}")
  endif()
endfunction()

set(released "${CMAKE_CURRENT_LIST_DIR}/../compatibility")
set(flags -G "${GENERATOR}" "-DCMAKE_PREFIX_PATH=${WORK}/moved prefix" "-DCMAKE_CXX_COMPILER=${COMPILER}")
run("${CMAKE_COMMAND}" -S "${released}" -B "${WORK}/0.1" ${flags})
run("${CMAKE_COMMAND}" -S "${released}/0.2" -B "${WORK}/0.2" ${flags} "-DWITH_FATBIN=${has_nvfatbin}"
    "-DCUDAToolkit_ROOT=${CUDA_ROOT}")
run("${CMAKE_COMMAND}" --build "${WORK}/0.1")
run("${CMAKE_COMMAND}" --build "${WORK}/0.2")
unset(ENV{KILN_CACHE})
set(ENV{KILN_CACHE_DIR} "${WORK}/cache")
foreach(program 0.1/histogram 0.1/transpose 0.1/waves 0.2/shipped 0.2/sounding)
  run_released("${WORK}/${program}")
endforeach()
run_released(mpirun --allow-run-as-root --oversubscribe -n 2 "${WORK}/0.2/plate")
if(EXISTS "${WORK}/0.2/polynomial")
  run_released("${WORK}/0.2/polynomial")
else()
  message(WARNING "polynomial.c is not tested, as CMake finds no CUDA runtime")
endif()
file(REMOVE_RECURSE "${WORK}")
