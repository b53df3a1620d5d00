# tcsim_add_kernel_test(<name> LAUNCH <launch.json or folder>
#                       [SOURCE <kernel.cu> ARCH <sm_XX> [NVCC_OPTIONS <option>...]]
#                       [ALLOW <rule>...] [DENY <rule>...] [SETTINGS <file>]
#                       [BASELINE <file>] [SARIF <file>] [JUNIT <file>]
#                       [RUN_OPTIONS <option>...])
#
# Adds two tests. <name>.cpu, labelled cpu, runs the launch in tcsim. <name>.gpu, labelled gpu,
# compares tcsim with this machine's card, and is skipped where there is none, unless
# TCSIM_REQUIRE_GPU=1 is in the environment. With SOURCE, both use PTX that the build compiles from it.
#
# The settings are searched for from the current source folder upwards. SETTINGS and BASELINE are
# relative to that folder, and SARIF and JUNIT, which <name>.cpu writes, to the current build folder.
# With BASELINE, building the target <name>_update_baseline writes that file.
function(tcsim_add_kernel_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "LAUNCH;SOURCE;ARCH;SETTINGS;BASELINE;SARIF;JUNIT"
    "NVCC_OPTIONS;RUN_OPTIONS;ALLOW;DENY")
  if(arg_UNPARSED_ARGUMENTS OR NOT arg_LAUNCH OR (arg_SOURCE AND NOT arg_ARCH))
    message(FATAL_ERROR "tcsim_add_kernel_test(${name}) takes LAUNCH, and ARCH with SOURCE")
  endif()
  cmake_path(ABSOLUTE_PATH arg_LAUNCH)
  set(ptx "")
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
  list(TRANSFORM arg_ALLOW PREPEND --allow=)
  list(TRANSFORM arg_DENY PREPEND --deny=)
  list(APPEND arg_RUN_OPTIONS ${arg_ALLOW} ${arg_DENY})
  if(NOT arg_SETTINGS)
    set(arg_SETTINGS .)
  endif()
  cmake_path(ABSOLUTE_PATH arg_SETTINGS)
  if(NOT arg_RUN_OPTIONS MATCHES "(^|;)--settings")
    list(APPEND arg_RUN_OPTIONS --settings ${arg_SETTINGS})
  endif()
  if(arg_BASELINE)
    cmake_path(ABSOLUTE_PATH arg_BASELINE)
    list(APPEND arg_RUN_OPTIONS --baseline ${arg_BASELINE})
    add_custom_target(${name}_update_baseline VERBATIM DEPENDS ${ptx}
      COMMAND tcsim::cli run ${arg_LAUNCH} ${arg_RUN_OPTIONS} --update-baseline)
  endif()
  list(TRANSFORM arg_SARIF PREPEND --sarif=)
  list(TRANSFORM arg_JUNIT PREPEND --junit=)
  add_test(NAME ${name}.cpu
    COMMAND tcsim::cli run ${arg_LAUNCH} ${arg_RUN_OPTIONS} ${arg_SARIF} ${arg_JUNIT})
  add_test(NAME ${name}.gpu COMMAND tcsim::cli diff ${arg_LAUNCH} ${arg_RUN_OPTIONS})
  set_tests_properties(${name}.cpu PROPERTIES LABELS cpu)
  set_tests_properties(${name}.gpu PROPERTIES LABELS gpu SKIP_RETURN_CODE 3 RESOURCE_LOCK gpu)
endfunction()
