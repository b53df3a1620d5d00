file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
tcsim_library(gpu ${sources})
target_link_libraries(tcsim_gpu PUBLIC tcsim_sim PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
