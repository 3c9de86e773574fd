find_package(CLI11 REQUIRED)

add_library(kiln_planner STATIC fit.cpp gather.cpp judge.cpp problems.cpp timings.cpp)
kiln_compile_by_folder(kiln_planner)
target_include_directories(kiln_planner PUBLIC .. "${PROJECT_SOURCE_DIR}/src")
target_link_libraries(kiln_planner PUBLIC kiln::kiln fmt::fmt)

file(GLOB texts CONFIGURE_DEPENDS texts/* "${PROJECT_SOURCE_DIR}/benchmarks/*/*.stencil")
kiln_embed(kiln_planner NAME planner_texts BASE_DIR "${PROJECT_SOURCE_DIR}" FILES ${texts})

add_executable(kiln_fit_planner main.cpp)
target_link_libraries(kiln_fit_planner PRIVATE kiln_planner CLI11::CLI11)
