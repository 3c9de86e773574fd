cmake_minimum_required(VERSION 3.22)
project(c_consumer C)

find_package(kiln 0.1 REQUIRED)

add_executable(shipped shipped.c)
target_link_libraries(shipped PRIVATE kiln::c)
kiln_add_fatbin(shipped NAME scale_code SOURCE ../consumer/kernels/scale.cu ARCHS sm_80 sm_90
                KERNELS "scale" DEFINES "UNUSED=a b")
