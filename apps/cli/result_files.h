// A suite's results, for scripts and for CI servers.
#pragma once

#include "apps/cli/suite.h"

namespace tcsim::cli {

using Facts = std::map<std::string, std::string>;

/// A report that holds every case's findings, mismatches and evidence, and a list of the cases.
std::string to_json(const std::vector<Case>& cases, const Facts& facts,
                    const nlohmann::ordered_json& more);
std::string to_junit(const std::string& command, const std::vector<Case>& cases,
                     const Facts& facts);

/// Throws InputError if an output would replace the baseline.
void protect_baseline(const sim::Review& review, const LaunchFlags& flags);
/// Writes the baseline and the SARIF file, if asked to, and prints the Review's closing lines.
/// `is_whole` says that no launch was left out or cut short.
void conclude_review(sim::Review& review, const LaunchFlags& flags, bool is_whole);

}  // namespace tcsim::cli
