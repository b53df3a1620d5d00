# Text, tables, pictures and pages, for the command and the Python package alike.
foreach(part html css js)
  file(READ page/page.${part} page_${part})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/page.${part})
endforeach()
string(REPLACE "/* page.css */" "${page_css}" page "${page_html}")
string(REPLACE "/* page.js */" "${page_js}" page "${page}")
file(CONFIGURE OUTPUT page_template.inc CONTENT "R\"page(@page@)page\"" @ONLY)

tcsim_library(render USES sim SOURCES
  chart.cpp
  explanation.cpp
  findings.cpp
  inference.cpp
  page.cpp
  table.cpp
  views.cpp)
target_include_directories(tcsim_render PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
