find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

if(SKBUILD)
  # With nanobind's library in a package of its own, the module needs only Python's stable ABI.
  set(split_mode BACKEND_MODULE nanobind_backend)
endif()
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${split_mode} core.cpp)
tcsim_configure(_core)
target_link_libraries(_core PRIVATE tcsim_render nlohmann_json::nlohmann_json)

if(SKBUILD)
  # A wheel has the command too. `make wheel` adds the libraries that these licences are for.
  install(TARGETS _core DESTINATION .)
  install(TARGETS tcsim_cli DESTINATION bin)
  foreach(package libfmt-dev libhwy-dev liblz4-dev libtbb-dev libtomlplusplus-dev libzstd-dev
      libedit2 libbsd0 libmd0 libtinfo6)
    install(FILES /usr/share/doc/${package}/copyright DESTINATION licenses RENAME ${package} OPTIONAL)
  endforeach()
else()
  # The tests import it from the build folder.
  set(package ${PROJECT_BINARY_DIR}/python/tcsim)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  file(MAKE_DIRECTORY ${package})
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tcsim tcsim/*.py)
  foreach(name ${files})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tcsim/${name} ${package}/${name} SYMBOLIC)
  endforeach()
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tcsim_card ${package}_card SYMBOLIC)
  file(CREATE_LINK ${PROJECT_BINARY_DIR}/lib ${package}/lib SYMBOLIC)
endif()
