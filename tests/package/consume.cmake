# Builds and runs consumer/ against an installed copy of BUILD. Given SOURCE, it is a superproject
# instead, and Ninja compiles only its own file.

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
  run("${CMAKE_COMMAND}" --build "${WORK}/build" --target CMakeFiles/consumer.dir/main.cpp.o)
  return()
endif()
run("${CMAKE_COMMAND}" --build "${WORK}/build")
file(REMOVE_RECURSE "${WORK}/consumer")  # The program must not need its kernel files.

execute_process(COMMAND "${WORK}/build/consumer" OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES "scale\\(double\\*, double\\)")
  message(FATAL_ERROR "The consumer printed: ${output}")
endif()

# Programs that were written against earlier releases. Without a GPU they stop half-way, with 77.
run("${CMAKE_COMMAND}" -S "${CMAKE_CURRENT_LIST_DIR}/../compatibility" -B "${WORK}/old" -G "${GENERATOR}"
    "-DCMAKE_PREFIX_PATH=${WORK}/moved prefix" "-DCMAKE_CXX_COMPILER=${COMPILER}")
run("${CMAKE_COMMAND}" --build "${WORK}/old")
unset(ENV{KILN_CACHE})
set(ENV{KILN_CACHE_DIR} "${WORK}/cache")
foreach(program histogram transpose waves)
  execute_process(COMMAND "${WORK}/old/${program}" RESULT_VARIABLE status)
  if(NOT (status EQUAL 0 OR (status EQUAL 77 AND NOT "$ENV{KILN_REQUIRE_GPU}" STREQUAL "1")))
    message(FATAL_ERROR "${program} ended with ${status}")
  endif()
endforeach()
file(REMOVE_RECURSE "${WORK}")
