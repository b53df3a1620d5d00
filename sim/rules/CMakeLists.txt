tcsim_library(rules USES base SOURCES
  finding_set.cpp
  rule.cpp)
