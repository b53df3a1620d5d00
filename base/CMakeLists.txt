tcsim_library(base SOURCES
  array.cpp
  files.cpp
  json.cpp
  npy.cpp
  parallel.cpp
  terminal.cpp)
target_compile_features(tcsim_base PUBLIC cxx_std_20)
target_include_directories(tcsim_base PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(tcsim_base PUBLIC $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PRIVATE TBB::tbb)
