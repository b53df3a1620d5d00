#include "sim/rules/finding_set.h"

#include <fmt/format.h>

namespace tcsim::sim {
namespace {

/// "ld" for "ld.shared.f32". The instantiations of a template differ in the modifiers.
std::string_view mnemonic_of(std::string_view opcode) { return opcode.substr(0, opcode.find('.')); }

/// Joins the rule with the keys of the two leading sites, whichever of them comes first.
template <class SiteKey>
std::string key_of(const Finding& finding, SiteKey site_key) {
  std::array<std::string, 2> keys;
  for (std::size_t i = 0; i < std::min(keys.size(), finding.sites.size()); ++i)
    keys.at(i) = site_key(finding.sites[i]);
  std::ranges::sort(keys);
  return fmt::format("{}\n{}\n{}", finding.rule, keys[0],
                     finding.sites.empty() ? finding.message : keys[1]);
}

}  // namespace

std::string identity_of(const Finding& finding, std::string_view kernel) {
  return key_of(finding, [&](const Site& site) {
    return site.inlined.empty()
               ? fmt::format("{} {}", kernel, site.ptx_line)
               : fmt::format("{} {}", mnemonic_of(site.instruction), fmt::join(site.inlined, "\t"));
  });
}

std::string pattern_of(const Finding& finding) {
  return key_of(finding,
                [](const Site& site) { return site.inlined.empty() ? "" : site.inlined[0]; });
}

bool FindingSet::add(Finding finding, u64 rank, std::string_view kernel) {
  const auto [entry, is_new] = entries_.try_emplace(identity_of(finding, kernel));
  if (is_new || rank < entry->second.rank) entry->second = {std::move(finding), rank, ++additions_};
  return is_new;
}

std::vector<Finding> FindingSet::take(u64 last_rank) {
  std::vector<Entry*> order;
  for (auto& [identity, entry] : entries_) {
    if (entry.rank <= last_rank) order.push_back(&entry);
  }
  std::ranges::sort(order, {}, [](const Entry* entry) {
    return std::tuple(entry->finding.severity != Severity::error, entry->rank, entry->serial);
  });
  std::vector<Finding> findings;
  findings.reserve(order.size());
  for (Entry* entry : order) findings.push_back(std::move(entry->finding));
  entries_.clear();
  return findings;
}

}  // namespace tcsim::sim
