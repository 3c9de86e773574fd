find_path(KILN_STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb REQUIRED)
add_library(kiln_picture STATIC picture.cpp)
target_compile_features(kiln_picture PUBLIC cxx_std_20)
target_include_directories(kiln_picture SYSTEM PRIVATE "${KILN_STB_INCLUDE_DIR}")

add_executable(kiln_demo demo.cpp)
kiln_embed(kiln_demo NAME demo_kernels BASE_DIR ../kernels FILES heat.cu heat_source.cuh)
target_include_directories(kiln_demo PRIVATE ../kernels)
target_link_libraries(kiln_demo PRIVATE kiln::kiln kiln_picture kiln_cudart fmt::fmt)
