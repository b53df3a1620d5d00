#pragma once

namespace tcsim::bench {

/// Registers a row for each scalar instruction of the fuzzer's table of forms, and a summary.
void add_scalar_forms();

}  // namespace tcsim::bench
