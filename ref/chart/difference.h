// Where two layouts of one matrix disagree.
#pragma once

#include "ref/chart/chart.h"

namespace tcsim::ref {

/// The elements whose owners differ between two charts, row by row. Addresses are compared relative
/// to each chart's lowest, and a thread's values by their order in its registers. Throws an
/// InputError if the shapes differ, or if the charts are not both in registers, both in shared
/// memory or both in TMEM.
std::vector<Cell> differences(const Chart& left, const Chart& right);

}  // namespace tcsim::ref
