# kiln_embed(<target> NAME <function> [NAMESPACE <namespace>] [BASE_DIR <folder>] FILES <file>...)
#
# Builds the files into <target>. The generated header "<function>.hpp" declares
#
#     const std::map<std::string, std::string>& <function>();
#
# which holds each file's text by its path from BASE_DIR, and can be given as
# ProgramOptions::headers. BASE_DIR defaults to the current source folder, and relative files are
# taken from it.

function(kiln_embed target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "NAME;NAMESPACE;BASE_DIR" "FILES")
  if(NOT arg_NAME MATCHES "^[A-Za-z_][A-Za-z0-9_]*$" OR NOT arg_FILES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "kiln_embed needs NAME <identifier> and FILES <file>...")
  endif()
  get_filename_component(base "${arg_BASE_DIR}" ABSOLUTE)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/kiln_embed/${target}")

  set(paths "")
  foreach(file IN LISTS arg_FILES)
    get_filename_component(path "${file}" ABSOLUTE BASE_DIR "${base}")
    list(APPEND paths "${path}")
  endforeach()
  file(CONFIGURE OUTPUT "${folder}/${arg_NAME}.files" CONTENT "@paths@" @ONLY)

  set(function "const std::map<std::string, std::string>& ${arg_NAME}()")
  if(arg_NAMESPACE)
    set(function "namespace ${arg_NAMESPACE} {\n${function};\n}")
  else()
    string(APPEND function ";")
  endif()
  file(CONFIGURE OUTPUT "${folder}/${arg_NAME}.hpp"
       CONTENT "#pragma once\n\n#include <map>\n#include <string>\n\n@function@\n" @ONLY)

  set(script "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/KilnEmbedScript.cmake")
  add_custom_command(
    OUTPUT "${folder}/${arg_NAME}.cpp"
    COMMAND "${CMAKE_COMMAND}" "-DFOLDER=${folder}" "-DNAME=${arg_NAME}"
            "-DNAMESPACE=${arg_NAMESPACE}" "-DBASE_DIR=${base}" -P "${script}"
    DEPENDS ${paths} "${folder}/${arg_NAME}.files" "${script}"
    COMMENT "Embedding ${arg_NAME}"
    VERBATIM)
  target_sources(${target} PRIVATE "${folder}/${arg_NAME}.cpp")
  target_include_directories(${target} PRIVATE "${folder}")
endfunction()
