# Builds and runs consumer/, against an installed copy of BUILD or, given SOURCE, as a superproject.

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
run("${CMAKE_COMMAND}" --build "${WORK}/build")
file(REMOVE_RECURSE "${WORK}/consumer")  # The program must not need its kernel files.

execute_process(COMMAND "${WORK}/build/consumer" OUTPUT_VARIABLE output COMMAND_ERROR_IS_FATAL ANY)
if(NOT output MATCHES "scale\\(double\\*, double\\)")
  message(FATAL_ERROR "The consumer printed: ${output}")
endif()
file(REMOVE_RECURSE "${WORK}")
