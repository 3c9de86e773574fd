# Fills a wheel from the finished build in KILN_BUILD_DIR, so that what is tested is what ships.
cmake_minimum_required(VERSION 3.22)
project(kiln_prebuilt NONE)

foreach(component kiln wheel)
  install(SCRIPT "${KILN_BUILD_DIR}/cmake_install.cmake" COMPONENT ${component})
endforeach()
