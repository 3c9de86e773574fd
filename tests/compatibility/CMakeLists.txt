# Programs that use an installed Kiln. Each exits with 77 where there is no GPU.
cmake_minimum_required(VERSION 3.22)
project(kiln_compatibility LANGUAGES CXX)

find_package(kiln REQUIRED)

foreach(name IN ITEMS histogram waves transpose)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE kiln::kiln)
endforeach()
