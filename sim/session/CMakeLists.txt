tcsim_library(session USES check products SOURCES
  checked_run.cpp
  launch_cache.cpp
  ledger.cpp
  module.cpp
  replay.cpp
  session.cpp
  undefined_results.cpp
  value_test.cpp
  verdict.cpp
  write_recorder.cpp)
