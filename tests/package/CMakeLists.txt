function(kiln_add_consumer name)
  add_test(NAME Package.${name} COMMAND "${CMAKE_COMMAND}" ${ARGN}
    "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}" "-DGENERATOR=${CMAKE_GENERATOR}"
    "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DFLAGS=${CMAKE_CXX_FLAGS}" "-DCUDA_ROOT=${kiln_cuda_root}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/consume.cmake")
  set_tests_properties(Package.${name} PROPERTIES LABELS package)
endfunction()

if(KILN_INSTALL)
  kiln_add_consumer(IsFoundOnceInstalledAndMoved "-DBUILD=${PROJECT_BINARY_DIR}" "-DLIBDIR=${CMAKE_INSTALL_LIBDIR}")
endif()
if(CMAKE_GENERATOR STREQUAL "Ninja")
  kiln_add_consumer(WorksAsASubdirectory "-DSOURCE=${PROJECT_SOURCE_DIR}")
endif()

# Each public header compiles alone, strictly, and with no CUDA on the include path.
file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/include/kiln/*.hpp")
find_program(KILN_GCC g++)
find_program(KILN_CLANG NAMES clang++-22 clang++)
find_package(Python COMPONENTS Development.Module QUIET)
if(NOT Python_FOUND)
  list(FILTER headers EXCLUDE REGEX "/python.hpp$")
endif()
if(NOT TARGET kiln::mpi)
  list(FILTER headers EXCLUDE REGEX "/mpi.hpp$")
endif()
set(system_flags ${Python_INCLUDE_DIRS} ${MPI_CXX_INCLUDE_DIRS})
list(TRANSFORM system_flags PREPEND -isystem)
list(JOIN system_flags " " system_flags)
foreach(compiler GCC CLANG)
  add_test(NAME Headers.CompileAloneWith${compiler}
           COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/compile_alone.sh" "${KILN_${compiler}}"
                   "${PROJECT_SOURCE_DIR}/include" "${system_flags}" ${headers})
  set_tests_properties(Headers.CompileAloneWith${compiler} PROPERTIES LABELS package SKIP_RETURN_CODE 77)
endforeach()

add_test(NAME Library.ExportsOnlyWhatThePublicHeadersName
         COMMAND "${CMAKE_COMMAND}" "-DNM=${CMAKE_NM}" "-DLIBRARY=$<TARGET_FILE:kiln>"
                 "-DHEADERS=${PROJECT_SOURCE_DIR}/include" -P "${CMAKE_CURRENT_SOURCE_DIR}/exports.cmake")
set_tests_properties(Library.ExportsOnlyWhatThePublicHeadersName PROPERTIES LABELS package)

add_test(NAME Headers.GiveOneErrorUnderCpp17 COMMAND sh -c
  [[test "$(printf '#include "%s"\n' "$@" | "$0" -std=c++17 -fsyntax-only "-I${1%/*}/.." -xc++ - 2>&1 | grep error: | grep -c .)" = 1]]
  "${CMAKE_CXX_COMPILER}" ${headers})
set_tests_properties(Headers.GiveOneErrorUnderCpp17 PROPERTIES LABELS package)

add_library(kiln_compiles OBJECT must_not_compile.cpp)
target_link_libraries(kiln_compiles PRIVATE kiln::kiln)

function(kiln_must_not_compile macro message)
  add_test(NAME MustNotCompile.${macro} COMMAND "${CMAKE_CXX_COMPILER}" -std=c++20 -fsyntax-only
    -D${macro} "-I${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}/must_not_compile.cpp")
  set_tests_properties(MustNotCompile.${macro} PROPERTIES PASS_REGULAR_EXPRESSION "error.*${message}")
endfunction()

kiln_must_not_compile(NULL_STREAM "deleted")
kiln_must_not_compile(ZERO_STREAM "deleted")
kiln_must_not_compile(HOST_VECTOR "cannot take host memory")
kiln_must_not_compile(FLOATING_GRID "(launch|LaunchConfig)")
kiln_must_not_compile(CONVERTING_COPY "same element type")
kiln_must_not_compile(TUNED_POINTER "cannot be restored")
