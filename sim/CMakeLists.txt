file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tcsim_library(sim ${sources})
target_link_libraries(tcsim_sim PUBLIC tcsim_ref PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
# Nothing reads errno after a square root, and without it the loops over lanes vectorise.
target_compile_options(tcsim_sim PRIVATE -fno-math-errno)
