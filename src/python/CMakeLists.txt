find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
nanobind_add_module(kiln_python NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN kiln ${sources})
target_compile_options(nanobind-static PRIVATE -w)
target_include_directories(kiln_python PRIVATE ..)
target_link_libraries(kiln_python PRIVATE kiln fmt::fmt)
set_target_properties(kiln_python PROPERTIES OUTPUT_NAME _kiln UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      INSTALL_RPATH "$ORIGIN/${CMAKE_INSTALL_LIBDIR}"
                      LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/module")

# The generator imports the modules that signatures name, and must not find an installed Kiln's.
foreach(name __init__ _protocols _service _values)
  file(GENERATE OUTPUT module/kiln/${name}.py CONTENT "")
endforeach()
nanobind_add_stub(kiln_python_stub MODULE _kiln OUTPUT _kiln.pyi
                  PYTHON_PATH $<TARGET_FILE_DIR:kiln_python> DEPENDS kiln_python)

# The component "wheel" has what a wheel holds beside the component "kiln".
set(in_wheel COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS kiln_python DESTINATION . ${in_wheel})
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/_kiln.pyi" DESTINATION . ${in_wheel})

# A wheel holds no links. So libkiln.so is a script that tells the linker the real name, and each
# bundled library goes in under the one name that the loader asks for.
foreach(library kiln kiln_c)
  file(GENERATE OUTPUT lib${library}.so CONTENT "INPUT($<TARGET_FILE_NAME:${library}>)\n")
  install(FILES "${CMAKE_CURRENT_BINARY_DIR}/lib${library}.so" TYPE LIB ${in_wheel})
endforeach()
install(CODE [[
  file(GET_RUNTIME_DEPENDENCIES LIBRARIES "$<TARGET_FILE:kiln>" RESOLVED_DEPENDENCIES_VAR bundled
       PRE_INCLUDE_REGEXES "^lib(fmt|hiredis)" PRE_EXCLUDE_REGEXES ".")
  foreach(link IN LISTS bundled)
    get_filename_component(file "${link}" REALPATH)
    get_filename_component(name "${link}" NAME)
    file(INSTALL "${file}" DESTINATION "${CMAKE_INSTALL_PREFIX}/lib" RENAME "${name}")
  endforeach()]] ${in_wheel})
