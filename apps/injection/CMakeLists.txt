# The library that the NVIDIA driver loads into a program under `tcsim diff --` and `tcsim record --`.
add_library(tcsim_injection MODULE graphs.cpp injection.cpp inventory.cpp libraries.cpp)
set_target_properties(tcsim_injection PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/tcsim)
tcsim_configure(tcsim_injection)
target_compile_options(tcsim_injection PRIVATE -O1)
target_link_libraries(tcsim_injection PRIVATE tcsim_gpu tcsim_cuda_images ${CMAKE_DL_LIBS})
file(CONFIGURE OUTPUT exports.map CONTENT "{ global: InitializeInjection; local: *; };\n")
target_link_options(tcsim_injection PRIVATE
  LINKER:--as-needed LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/exports.map)
add_dependencies(tcsim_cli tcsim_injection)
install(TARGETS tcsim_injection DESTINATION lib/tcsim)
