function(kiln_add_consumer name)
  add_test(NAME Package.${name} COMMAND "${CMAKE_COMMAND}" ${ARGN}
    "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/${name}" "-DGENERATOR=${CMAKE_GENERATOR}"
    "-DCOMPILER=${CMAKE_CXX_COMPILER}" "-DFLAGS=${CMAKE_CXX_FLAGS}" "-DCUDA_ROOT=${kiln_cuda_root}"
    -P "${CMAKE_CURRENT_SOURCE_DIR}/consume.cmake")
  set_tests_properties(Package.${name} PROPERTIES LABELS package)
endfunction()

if(KILN_INSTALL)
  kiln_add_consumer(IsFoundOnceInstalledAndMoved "-DBUILD=${PROJECT_BINARY_DIR}")
endif()
kiln_add_consumer(WorksAsASubdirectory "-DSOURCE=${PROJECT_SOURCE_DIR}")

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
