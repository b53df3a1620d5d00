# Nothing reads errno after a square root, and without it the loops over lanes vectorise.
add_compile_options(-fno-math-errno)

add_subdirectory(rules)
add_subdirectory(ptx)
add_subdirectory(ir)
add_subdirectory(machine)
add_subdirectory(isa)
add_subdirectory(flow)
add_subdirectory(check)
add_subdirectory(products)
add_subdirectory(session)
add_subdirectory(launch)
add_subdirectory(capture)
add_subdirectory(inspect)

add_library(tcsim_sim INTERFACE)
set_target_properties(tcsim_sim PROPERTIES EXPORT_NAME sim)
target_link_libraries(tcsim_sim INTERFACE tcsim_capture tcsim_inspect)
