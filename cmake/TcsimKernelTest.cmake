# tcsim_add_kernel_test(<name> LAUNCH <launch.json or folder>
#                       [SOURCE <kernel.cu> ARCH <sm_XX> [NVCC_OPTIONS <option>...]]
#                       [RUN_OPTIONS <option>...])
#
# Adds two tests. <name>.cpu, labelled cpu, runs the launch in tcsim. <name>.gpu, labelled gpu,
# compares tcsim with this machine's card, and is skipped where there is none, unless
# TCSIM_REQUIRE_GPU=1 is in the environment. With SOURCE, both use PTX that the build compiles from it.
function(tcsim_add_kernel_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LAUNCH;SOURCE;ARCH" "NVCC_OPTIONS;RUN_OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_LAUNCH OR (arg_SOURCE AND NOT arg_ARCH))
    message(FATAL_ERROR "tcsim_add_kernel_test(${name}) takes LAUNCH, and ARCH with SOURCE")
  endif()
  cmake_path(ABSOLUTE_PATH arg_LAUNCH)
  if(arg_SOURCE)
    find_program(TCSIM_NVCC nvcc HINTS /usr/local/cuda/bin REQUIRED)
    cmake_path(ABSOLUTE_PATH arg_SOURCE)
    set(ptx ${CMAKE_CURRENT_BINARY_DIR}/${name}.ptx)
    add_custom_command(OUTPUT ${ptx} DEPENDS ${arg_SOURCE} DEPFILE ${ptx}.d VERBATIM
      COMMAND ${TCSIM_NVCC} -ptx -lineinfo -arch=${arg_ARCH} ${arg_NVCC_OPTIONS}
        -MD -MF ${ptx}.d ${arg_SOURCE} -o ${ptx})
    add_custom_target(${name}_ptx ALL DEPENDS ${ptx})
    list(APPEND arg_RUN_OPTIONS --ptx ${ptx})
  endif()
  add_test(NAME ${name}.cpu COMMAND tcsim::cli run ${arg_LAUNCH} ${arg_RUN_OPTIONS})
  add_test(NAME ${name}.gpu COMMAND tcsim::cli diff ${arg_LAUNCH} ${arg_RUN_OPTIONS})
  set_tests_properties(${name}.cpu PROPERTIES LABELS cpu)
  set_tests_properties(${name}.gpu PROPERTIES LABELS gpu SKIP_RETURN_CODE 3 RESOURCE_LOCK gpu)
endfunction()
