# pip cannot install C++ libraries. Where they are missing on Debian or Ubuntu, this unpacks the
# system's own packages of them into the build folder, which takes no privileges.

set(CMAKE_INSTALL_LIBDIR lib)
set(unpacked "${PROJECT_BINARY_DIR}/dependencies")
list(APPEND CMAKE_PREFIX_PATH "${unpacked}/usr")

foreach(header fmt/core.h xxhash.h CLI/CLI.hpp nlohmann/json.hpp hiredis/hiredis.h)
  unset(folder)
  find_path(folder ${header} NO_CACHE)
  if(NOT folder)
    list(APPEND missing ${header})
  endif()
endforeach()
if(NOT missing)
  return()
endif()

set(packages libfmt-dev libxxhash-dev libcli11-dev nlohmann-json3-dev libhiredis-dev)
file(MAKE_DIRECTORY "${unpacked}/lists/partial" "${unpacked}/cache/archives/partial")
execute_process(
  COMMAND sh -ec [[
    apt() { apt-get -qq -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD/cache" "$@"; }
    apt update
    apt download "$@"
    apt download "$(dpkg-deb -f libfmt-dev_*.deb Depends | grep -o 'libfmt[0-9][0-9.]*')"
    apt download "$(dpkg-deb -f libhiredis-dev_*.deb Depends | grep -o 'libhiredis[0-9][0-9.]*')"
    for package in *.deb; do dpkg-deb -x "$package" .; done]] sh ${packages}
  WORKING_DIRECTORY "${unpacked}"
  RESULT_VARIABLE failed
  ERROR_VARIABLE errors)
if(failed AND NOT missing STREQUAL "hiredis/hiredis.h")
  list(JOIN missing ", " missing)
  list(JOIN packages " " packages)
  message(FATAL_ERROR "Kiln needs ${missing}. Install fmt, xxHash, CLI11 and nlohmann/json; on Debian "
                      "they are ${packages}. Fetching those failed: ${errors}")
endif()
