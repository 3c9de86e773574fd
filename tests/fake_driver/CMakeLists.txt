# A program that links this has it loaded under the driver's name before Kiln looks for one.
add_library(kiln_fake_driver SHARED c_interface.cpp core.cpp kernels.cpp memory.cpp streams.cpp)
target_compile_features(kiln_fake_driver PUBLIC cxx_std_20)
target_include_directories(kiln_fake_driver PUBLIC ..)
target_link_libraries(kiln_fake_driver PUBLIC kiln_cuda_headers)
# An old-style RPATH wins over LD_LIBRARY_PATH, which may lead to the real driver.
target_link_options(kiln_fake_driver INTERFACE -Wl,--disable-new-dtags)
set_target_properties(kiln_fake_driver PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/fake_driver")
