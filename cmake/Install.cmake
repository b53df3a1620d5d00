# Users link to tcsim::tcsim, and run tcsim::cli.
add_library(tcsim INTERFACE)
add_library(tcsim::tcsim ALIAS tcsim)
target_link_libraries(tcsim INTERFACE tcsim_sim Eigen3::Eigen)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tcsim)
write_basic_package_version_file(tcsimConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS tcsim tcsim_ref tcsim_sim ${installed_libraries} tcsim_cli EXPORT tcsimTargets)
install(EXPORT tcsimTargets NAMESPACE tcsim:: DESTINATION ${package_folder})
install(DIRECTORY include/tcsim TYPE INCLUDE)
install(FILES cmake/tcsimConfig.cmake cmake/TcsimKernelTest.cmake
  ${PROJECT_BINARY_DIR}/tcsimConfigVersion.cmake DESTINATION ${package_folder})
