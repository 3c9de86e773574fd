set(layers support toolkit code cache compile service runtime tune stencil domain)
list(TRANSFORM layers APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
file(GLOB device_code CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/kernels/*/*.cuh")

add_library(kiln SHARED ${sources})
add_library(kiln::kiln ALIAS kiln)
kiln_embed(kiln NAME embedded_kernels NAMESPACE kiln::detail BASE_DIR "${PROJECT_SOURCE_DIR}/kernels"
           FILES probe.cuh ${device_code})
kiln_compile_by_folder(kiln)

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set_source_files_properties(toolkit/search.cpp PROPERTIES
  COMPILE_DEFINITIONS "KILN_FALLBACK_TOOLKIT=\"${kiln_cuda_root}\"")
target_compile_definitions(kiln PRIVATE
  KILN_VERSION_STRING="${PROJECT_VERSION}" KILN_LIBRARY_TO_INCLUDE="${lib_to_include}")
target_compile_features(kiln PUBLIC cxx_std_20)
target_include_directories(kiln
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
  PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(kiln SYSTEM PRIVATE "${KILN_XXHASH_INCLUDE_DIR}")
target_link_libraries(kiln PRIVATE fmt::fmt kiln_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(kiln PRIVATE "-Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map"
                                 -Wl,-Bsymbolic-functions -Wl,--build-id)
set_target_properties(kiln PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(KILN_WITH_HIREDIS)
  find_path(KILN_HIREDIS_INCLUDE_DIR hiredis/hiredis.h)
  find_library(KILN_HIREDIS_LIBRARY hiredis)
endif()
if(KILN_WITH_HIREDIS AND KILN_HIREDIS_INCLUDE_DIR AND KILN_HIREDIS_LIBRARY)
  set_source_files_properties(cache/redis_connection.cpp PROPERTIES
    COMPILE_DEFINITIONS KILN_HAS_HIREDIS COMPILE_OPTIONS "-idirafter;${KILN_HIREDIS_INCLUDE_DIR}")
  target_link_libraries(kiln PRIVATE "${KILN_HIREDIS_LIBRARY}")
else()
  message(STATUS "Kiln is built without hiredis, and so without the remote cache")
endif()

# The library looks for its helper in a folder beside itself.
set(helper_folder "kiln-${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}")
set(kiln_helper_folder "${helper_folder}" PARENT_SCOPE)
set_source_files_properties(service/helper_process.cpp PROPERTIES
  COMPILE_DEFINITIONS "KILN_HELPER=\"${helper_folder}/kiln-worker\"")
add_executable(kiln_worker worker/main.cpp)
target_include_directories(kiln_worker PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}" ../include)
target_compile_features(kiln_worker PRIVATE cxx_std_20)
target_link_libraries(kiln_worker PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(kiln kiln_worker)
set_target_properties(kiln_worker PROPERTIES OUTPUT_NAME kiln-worker
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${helper_folder}")

# The C API is a library of its own, whose soname never changes.
add_library(kiln_c SHARED c/code.cpp c/errors.cpp c/launch.cpp)
add_library(kiln::c ALIAS kiln_c)
target_include_directories(kiln_c
  PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
         "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>"
  PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(kiln_c PRIVATE kiln)
target_compile_options(kiln_c PRIVATE -fno-plt -fno-semantic-interposition -fvisibility-inlines-hidden)
target_link_options(kiln_c PRIVATE "-Wl,--version-script=${PROJECT_SOURCE_DIR}/cmake/c_symbols.map"
                                   -Wl,--no-undefined-version)
set_target_properties(kiln_c PROPERTIES EXPORT_NAME c SOVERSION 1 UNITY_BUILD ${KILN_UNITY_BUILD}
                      LINK_DEPENDS "${PROJECT_SOURCE_DIR}/cmake/c_symbols.map")

if(KILN_BUILD_CLI)
  find_package(CLI11 REQUIRED)
  find_package(nlohmann_json 3.9 REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS cli/*.cpp)
  add_executable(kiln_cli ${sources})
  kiln_compile_by_folder(kiln_cli)
  target_include_directories(kiln_cli PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(kiln_cli PRIVATE kiln fmt::fmt CLI11::CLI11 nlohmann_json::nlohmann_json)
  set_target_properties(kiln_cli PROPERTIES OUTPUT_NAME kiln EXPORT_NAME cli)
  add_executable(kiln::cli ALIAS kiln_cli)
endif()
