# kiln_add_fatbin(<target> NAME <identifier> SOURCE <file> ARCHS <target>...
#                 [KERNELS <expression>...] [DEFINES <name=value>...] [INCLUDE_DIRS <folder>...]
#                 [OPTIONS <option of kiln compile>...])
#
# Compiles SOURCE for each of ARCHS as <target> is built, and builds the saved code into it. The
# generated header "<identifier>.h" declares, for C and C++:
#
#     extern const unsigned char <identifier>[];
#     extern const size_t <identifier>_size;

function(kiln_add_fatbin target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;SOURCE" "ARCHS;KERNELS;DEFINES;INCLUDE_DIRS;OPTIONS")
  if(NOT arg_NAME MATCHES "^[A-Za-z_][A-Za-z0-9_]*$" OR NOT arg_SOURCE OR NOT arg_ARCHS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kiln_add_fatbin needs NAME <identifier>, SOURCE <file> and ARCHS <target>...")
  endif()
  if(NOT TARGET kiln::cli)
    message(FATAL_ERROR "kiln_add_fatbin needs the kiln command; build Kiln with KILN_BUILD_CLI=ON")
  endif()
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/kiln_fatbin/${target}")
  set(saved "${folder}/${arg_NAME}.kiln")
  list(TRANSFORM arg_ARCHS PREPEND --arch=)
  list(TRANSFORM arg_KERNELS PREPEND --kernel=)
  list(TRANSFORM arg_DEFINES PREPEND -D)
  list(TRANSFORM arg_INCLUDE_DIRS PREPEND -I)

  # It runs at each build, as Kiln's cache knows better than any list whether a header has changed.
  add_custom_target(${target}_${arg_NAME}
    COMMAND kiln::cli compile "${arg_SOURCE}" --emit fatbin -o "${saved}.new.kiln"
            ${arg_ARCHS} ${arg_KERNELS} ${arg_DEFINES} ${arg_INCLUDE_DIRS} ${arg_OPTIONS}
    COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${saved}.new.kiln" "${saved}"
    BYPRODUCTS "${saved}"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    VERBATIM)

  file(CONFIGURE OUTPUT "${folder}/${arg_NAME}.h" @ONLY CONTENT [[
#pragma once
#include <stddef.h>
#ifdef __cplusplus
extern "C" {
#endif
extern const unsigned char @arg_NAME@[];
extern const size_t @arg_NAME@_size;
#ifdef __cplusplus
}
#endif
]])
  set(source "${folder}/${arg_NAME}.cpp")
  if(CMAKE_C_COMPILER_LOADED)
    set(source "${folder}/${arg_NAME}.c")
  endif()
  file(CONFIGURE OUTPUT "${source}" @ONLY CONTENT [[
#include "@arg_NAME@.h"
__asm__(".pushsection .rodata\n"
        ".globl @arg_NAME@, @arg_NAME@_size\n"
        ".hidden @arg_NAME@, @arg_NAME@_size\n"
        "@arg_NAME@: .incbin \"@saved@\"\n"
        "1: .balign 8\n"
        "@arg_NAME@_size: .quad 1b - @arg_NAME@\n"
        ".popsection\n");
]])
  set_source_files_properties("${source}" TARGET_DIRECTORY ${target} PROPERTIES OBJECT_DEPENDS "${saved}")
  target_sources(${target} PRIVATE "${source}")
  target_include_directories(${target} PRIVATE "${folder}")
  add_dependencies(${target} ${target}_${arg_NAME})
endfunction()
