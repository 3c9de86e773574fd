include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME kiln)
set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/kiln")
file(RELATIVE_PATH bin_to_lib "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")

set_target_properties(kiln kiln_c PROPERTIES INSTALL_RPATH "$ORIGIN")
install(TARGETS kiln kiln_c EXPORT kiln-targets LIBRARY COMPONENT kiln NAMELINK_COMPONENT link)
install(TARGETS kiln_worker DESTINATION "${CMAKE_INSTALL_LIBDIR}/${kiln_helper_folder}")
install(DIRECTORY include/kiln kernels/kiln TYPE INCLUDE)
if(KILN_BUILD_CLI)
  set_target_properties(kiln_cli PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}")
  install(TARGETS kiln_cli EXPORT kiln-targets)
endif()

# A later release keeps every program compiling, so any version from the one asked for will do.
write_basic_package_version_file(kiln-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT kiln-targets NAMESPACE kiln:: DESTINATION "${package_dir}")
install(FILES cmake/kiln-config.cmake cmake/KilnEmbed.cmake cmake/KilnEmbedScript.cmake
              cmake/KilnFatbin.cmake cmake/KilnMpi.cmake
              "${PROJECT_BINARY_DIR}/kiln-config-version.cmake"
        DESTINATION "${package_dir}")

file(RELATIVE_PATH lib_to_include "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/kiln.pc.in kiln.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/kiln.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
