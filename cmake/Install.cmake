include(CMakePackageConfigHelpers)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/kiln")
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")

if(SKBUILD)
  # A wheel holds no links, so libkiln.so is a script that tells the linker the real name.
  install(TARGETS kiln EXPORT kiln-targets LIBRARY NAMELINK_SKIP)
  file(GENERATE OUTPUT wheel/libkiln.so CONTENT "INPUT($<TARGET_FILE_NAME:kiln>)\n")
  install(FILES "${PROJECT_BINARY_DIR}/wheel/libkiln.so" TYPE LIB)
  get_target_property(fmt_type fmt::fmt TYPE)
  if(fmt_type STREQUAL "SHARED_LIBRARY")
    install(IMPORTED_RUNTIME_ARTIFACTS fmt::fmt)
  endif()
  if(KILN_HIREDIS_LIBRARY MATCHES "\\.so$")
    file(GLOB hiredis_files "${KILN_HIREDIS_LIBRARY}.*")
    foreach(link IN LISTS hiredis_files)
      file(REAL_PATH "${link}" file)
      cmake_path(GET link FILENAME name)
      install(FILES "${file}" TYPE LIB RENAME "${name}")
    endforeach()
  endif()
  set_target_properties(kiln PROPERTIES INSTALL_RPATH "$ORIGIN")
else()
  install(TARGETS kiln EXPORT kiln-targets)
endif()
install(TARGETS kiln_worker DESTINATION "${CMAKE_INSTALL_LIBDIR}/${kiln_helper_folder}")
install(DIRECTORY include/kiln kernels/kiln TYPE INCLUDE)
if(KILN_BUILD_CLI)
  set_target_properties(kiln_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS kiln_cli)
endif()

# A later release keeps every program compiling, so any version from the one asked for will do.
write_basic_package_version_file(kiln-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT kiln-targets NAMESPACE kiln:: DESTINATION "${package_dir}")
install(FILES cmake/kiln-config.cmake cmake/KilnEmbed.cmake cmake/KilnEmbedScript.cmake
              "${PROJECT_BINARY_DIR}/kiln-config-version.cmake"
        DESTINATION "${package_dir}")
