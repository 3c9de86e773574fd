find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(kiln_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN kiln ${sources})
target_compile_options(nanobind-static PRIVATE -w)
target_include_directories(kiln_python PRIVATE ..)
target_link_libraries(kiln_python PRIVATE kiln fmt::fmt)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _kiln UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}")

# The generator imports the modules that signatures name, and must not find an installed Kiln's.
foreach(name __init__ _protocols _service _values)
  file(GENERATE OUTPUT kiln/${name}.py CONTENT "")
endforeach()
nanobind_add_stub(kiln_python_stub MODULE _kiln OUTPUT _kiln.pyi
                  PYTHON_PATH $<TARGET_FILE_DIR:kiln_python> DEPENDS kiln_python)

install(TARGETS kiln_python DESTINATION .)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/_kiln.pyi" DESTINATION .)
