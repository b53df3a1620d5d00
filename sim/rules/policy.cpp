#include "sim/rules/policy.h"

#include <fnmatch.h>

#include "base/base.h"
#include "sim/rules/declared_product.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::sim {
namespace {

using Path = std::filesystem::path;

/// Whether the entry's path names the file, a folder above the file, or just the file's name.
bool covers_file(const PolicyEntry& entry, const Path& file) {
  std::string pattern = Path(entry.path).lexically_normal();
  if (pattern.ends_with('/')) pattern.pop_back();
  const auto matches = [&](const Path& path) {
    return fnmatch(pattern.c_str(), path.c_str(), FNM_LEADING_DIR) == 0;
  };
  const auto matches_whole = [&](const Path& whole, const Path& folder) {
    const Path relative = whole.lexically_relative(folder);
    return pattern == "." ? !relative.native().starts_with("../")
                          : matches(relative) || matches(whole);
  };
  std::error_code absent;
  const Path whole = (entry.folder / file).lexically_normal();
  return matches(file.filename()) || matches_whole(whole, entry.folder) ||
         matches_whole(weakly_canonical(whole, absent), weakly_canonical(entry.folder, absent));
}

bool covers_sources(const PolicyEntry& entry, const SourceFiles& files) {
  const auto covers_chain = [&](const std::vector<std::string>& chain) {
    return std::ranges::any_of(chain, [&](const Path& file) { return covers_file(entry, file); });
  };
  return entry.allows ? !files.empty() && std::ranges::all_of(files, covers_chain)
                      : std::ranges::any_of(files, covers_chain);
}

auto precedence(const PolicyEntry& entry) {
  return std::tuple(entry.is_flag, int{!entry.kernel.empty()} + int{!entry.path.empty()},
                    -std::ssize(entry.rules));
}

}  // namespace

PolicyEntry::PolicyEntry(bool is_allow, const std::string& text) : allows(is_allow) {
  const std::vector<std::string_view> parts = split(text, '@');
  rules = rules_matching(text.substr(0, text.find('@')));
  // Accepting every finding must not also accept that nothing was checked.
  const auto is_note = [](const Rule* rule) { return rule->level == Level::note; };
  if (!std::ranges::all_of(rules, is_note)) std::erase_if(rules, is_note);
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const std::string_view value = parts[i].substr(parts[i].find('=') + 1);
    std::string* scope = parts[i].starts_with("kernel=") ? &kernel
                         : parts[i].starts_with("path=") ? &path
                                                         : nullptr;
    if (scope == nullptr || value.empty() || !scope->empty())
      bad_input("expected RULE, RULE@kernel=NAME, RULE@path=PATH, or a rule with one of each");
    *scope = value;
  }
}

Policy::Policy(const PolicyOptions& options) {
  const Path folder = options.folder;
  const Path place = folder / options.settings;
  std::error_code absent;
  *this = options.settings.empty() || is_directory(place, absent) ? find_settings(place)
                                                                  : read_settings(place);
  for (const auto& given : options.entries) {
    std::string flag = fmt::format("--{} {}", given.first, given.second);
    PolicyEntry entry = with_context(
        [&] { return flag; }, [&] { return PolicyEntry(given.first == "allow", given.second); });
    entry.folder = folder;
    entry.is_flag = true;
    entry.origin = flag;
    entries.push_back(std::move(entry));
  }
  for (const std::string& text : options.expect) expect.push_back(DeclaredProduct(text).text);
  if (!options.warnings.empty()) set_warnings(options.warnings);
  if (!options.baseline.empty()) baseline = (folder / options.baseline).lexically_normal();
  updates_baseline = options.update_baseline;
  if (updates_baseline && baseline.empty())
    bad_input("--update-baseline needs a file: pass --baseline, or set `baseline` in tcsim.toml");
}

const PolicyEntry* Policy::find(const Rule& rule, std::string_view kernel,
                                const SourceFiles& files) const {
  const PolicyEntry* best = nullptr;
  for (const PolicyEntry& entry : entries) {
    if (contains(entry.rules, &rule) &&
        (best == nullptr || precedence(entry) >= precedence(*best)) &&
        (entry.kernel.empty() || matches_kernel(entry.kernel, kernel)) &&
        (entry.path.empty() || covers_sources(entry, files)))
      best = &entry;
  }
  return best;
}

void Policy::set_warnings(const std::string& mode) {
  if (!one_of(mode, {"brief", "full", "off", "error"}))
    bad_input("warnings is '{}', but must be brief, full, off or error", mode);
  warnings = mode;
}

}  // namespace tcsim::sim
