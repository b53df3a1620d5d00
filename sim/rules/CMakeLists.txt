tcsim_library(rules USES base SOURCES
  baseline.cpp
  declared_product.cpp
  finding_set.cpp
  kernel_name.cpp
  policy.cpp
  review.cpp
  rule.cpp
  sarif.cpp
  settings_file.cpp)
# toml++ is used as headers alone, so that nothing else has to link or ship it.
target_include_directories(tcsim_rules SYSTEM PRIVATE ${TCSIM_TOML})
set_source_files_properties(settings_file.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(sarif.cpp PROPERTIES
  COMPILE_DEFINITIONS TCSIM_VERSION="${PROJECT_VERSION}" COMPILE_OPTIONS -O1)
