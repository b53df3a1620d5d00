tcsim_library(debug_ui USES debug render SOURCES
  command.cpp
  console.cpp
  control_commands.cpp
  dap_channel.cpp
  dap_server.cpp
  describe.cpp
  inspection_commands.cpp
  prompt.cpp)
# Loading libedit and the three libraries that it needs would slow the start of every command, so
# they are linked statically where they can be.
foreach(name edit tinfo bsd md)
  find_library(TCSIM_STATIC_${name} lib${name}.a)
  list(APPEND editline ${TCSIM_STATIC_${name}})
endforeach()
if(editline MATCHES NOTFOUND)
  set(editline ${TCSIM_EDITLINE})
endif()
target_link_libraries(tcsim_debug_ui PRIVATE ${editline})
# Commands and messages need no speed.
target_compile_options(tcsim_debug_ui PRIVATE -O1)
