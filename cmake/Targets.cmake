# GCC copies structs in 16-byte pieces unless told otherwise, even where the vectors are wider. A
# wider load of such a copy then has to wait until the stores have reached the cache.
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-mmove-max=512 TCSIM_HAS_WIDE_MOVES)

# The flags of all of the project's own targets. -ffp-contract=off: a fused multiply-add that the
# source does not ask for would change bits. -fno-math-errno: lets loops with square roots
# vectorise. ggc-min-heapsize: GCC compiles faster if it collects its garbage less often.
function(tcsim_compile_options target)
  target_link_libraries(${target} PRIVATE fmt::fmt)
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno
    -fno-semantic-interposition -Wall -Wextra -Wshadow -Wno-psabi $<$<BOOL:${TCSIM_WERROR}>:-Werror>
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;--param=ggc-min-heapsize=524288>"
    "$<$<BOOL:${TCSIM_HAS_WIDE_MOVES}>:-mmove-max=512;-mstore-max=512>")
endfunction()

function(tcsim_configure target)
  tcsim_compile_options(${target})
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${TCSIM_UNITY} UNITY_BUILD_BATCH_SIZE ${TCSIM_UNITY_SIZE})
  # The include path is a folder with one symbolic link, to the target's own folder, instead of the
  # project's root. So a file can include only headers of its own target and of those it links to.
  cmake_path(RELATIVE_PATH CMAKE_CURRENT_SOURCE_DIR BASE_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE folder)
  set(root ${CMAKE_CURRENT_BINARY_DIR}/include)
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY ${root}/${parent})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${folder} SYMBOLIC)
  target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${root}>)
endfunction()

# tcsim_library(<name> USES <name>... SOURCES <file>...) builds this folder as tcsim_<name>.
function(tcsim_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;SOURCES")
  add_library(tcsim_${name} STATIC ${arg_SOURCES})
  set_target_properties(tcsim_${name} PROPERTIES EXPORT_NAME ${name})
  tcsim_configure(tcsim_${name})
  foreach(used ${arg_USES})
    if(NOT TARGET tcsim_${used})
      message(FATAL_ERROR "${name} uses ${used}, which is not a layer below it")
    endif()
    target_link_libraries(tcsim_${name} PUBLIC tcsim_${used})
  endforeach()
  set_property(GLOBAL APPEND PROPERTY TCSIM_LIBRARIES tcsim_${name})
endfunction()
