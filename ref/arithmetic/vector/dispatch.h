// Highway's own dispatch needs its shared library, whose release 1.0.3 spends 3 ms measuring a
// timer in each process that loads it.
#pragma once

#include <hwy/highway.h>

#include "base/host_vectors.h"

/// The host's version of a function that foreach_target.h has compiled for each target.
#define TCSIM_DISPATCH(function)                                                             \
  version_for_host<decltype(HWY_STATIC_DISPATCH(function))>(                                 \
      {&HWY_STATIC_DISPATCH(function), HWY_CHOOSE_SSE4(function), HWY_CHOOSE_AVX2(function), \
       HWY_CHOOSE_AVX3(function)})
