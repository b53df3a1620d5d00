#include "sim/rules/review.h"

#include <fmt/format.h>

#include "base/source_author.h"
#include "sim/rules/finding_set.h"
#include "sim/rules/kernel_name.h"

namespace tcsim::sim {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<const char*, 3> kLists{"findings", "allowed", "hidden"};
/// The instruction at fault and the one that it conflicts with. Any further sites only explain.
constexpr std::size_t kLeadingSites = 2;

std::string counted(u64 count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

SourceFiles source_files_of(const Json& finding) {
  SourceFiles files;
  for (const Json& frames : finding["context"]["frames"]) {
    if (files.size() == kLeadingSites) break;
    std::vector<std::string>& chain = files.emplace_back();
    for (const std::string& frame : frames.get<std::vector<std::string>>())
      chain.push_back(frame.substr(0, frame.rfind(':')));
  }
  return files;
}

/// TileLang compiles the CUDA that it writes in a temporary folder, under this name or as tmp*.cu.
bool is_temporary_source(std::string_view file) {
  const std::string_view name = file.substr(file.rfind('/') + 1);
  return name == "tvm_kernels.cu" ||
         (name.starts_with("tmp") && name.ends_with(".cu") && name.size() == 14);
}

/// Whether a compiler or a library chose an instruction, given its chain of inlined calls. In a
/// Python kernel the compiler chooses every one. With no line info, only the kernel's name tells.
bool is_generated(const std::vector<std::string>& chain, const std::string& kernel) {
  for (const std::string& file : chain) {
    const Author author = author_of(file);
    if (author != Author::wrapper)
      return author == Author::library || file.ends_with(".py") || is_temporary_source(file);
  }
  constexpr std::array<std::string_view, 5> kPrefixes{"triton_", "kernel_cutlass_",
                                                      "cutlass::", "cub::", "thrust::"};
  return !chain.empty() || std::ranges::any_of(kPrefixes, [&](std::string_view prefix) {
    return kernel.starts_with(prefix);
  });
}

/// Replaces each number by '#', and drops the folders of each path. If `only_addresses`, decimal
/// numbers and paths stay.
std::string masked(std::string_view text, bool only_addresses) {
  std::string result;
  while (!text.empty()) {
    const bool is_hex = text.starts_with("0x");
    const bool is_in_name = !result.empty() && (std::isalnum(static_cast<u8>(result.back())) != 0 ||
                                                result.back() == '_');
    const std::size_t length =
        is_in_name || (only_addresses && !is_hex)
            ? 0
            : std::min(text.find_first_not_of(is_hex ? "0123456789abcdefx" : "0123456789"),
                       text.size());
    result += length == 0 ? text[0] : '#';
    if (!only_addresses && text[0] == '/') result.erase(result.rfind(' ') + 1);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

void add_line(Json& finding, std::string_view line) {
  const std::string text = finding["text"];
  if (text.find(line) == std::string::npos) finding["text"] = fmt::format("{}  {}\n", text, line);
}

void make_error(Json& finding) {
  const std::string text = finding["text"];
  finding["severity"] = "error";
  finding["text"] = "error" + text.substr(std::min(text.find('['), text.size()));
}

std::string describe(const Baseline::Entry& entry) {
  const Fingerprint& fingerprint = entry.fingerprint;
  std::string text = fmt::format("{} in {}", fingerprint.rule, fingerprint.kernel);
  if (!fingerprint.places.empty()) {
    const Fingerprint::Place& place = fingerprint.places[0];
    text += fmt::format(", at `{}`", place.code.empty() ? place.instruction : place.code);
  }
  return entry.found == 0 ? text
                          : fmt::format("{} ({} of {} are left)", text, entry.found, entry.count);
}

}  // namespace

Json context_of(const Finding& finding, std::string_view kernel) {
  Json frames = Json::array();
  for (const Site& site : finding.sites) frames.push_back(site.inlined);
  return {{"identity", identity_of(finding, kernel)},
          {"pattern", pattern_of(finding)},
          {"frames", frames}};
}

Json published(Json report) {
  for (const char* key : {"hidden", "limits", "kernel"}) report.erase(key);
  for (const char* list : {"findings", "allowed"}) {
    if (!report.contains(list)) continue;
    for (Json& finding : report[list]) {
      finding.erase("text");
      finding.erase("context");
    }
  }
  return report;
}

Fingerprint fingerprint_of(const Json& finding) {
  Fingerprint fingerprint{finding["rule"], qualified_name(finding["kernel"].get<std::string>())};
  for (const Json& site : finding["sites"]) {
    if (fingerprint.places.size() == kLeadingSites) break;
    const std::string source = site.value("source", "");
    const std::string file = source.substr(0, source.rfind(':'));
    const std::string opcode = site["instruction"];
    std::string code = site.value("code", "");
    code = code.substr(0, code.find(file.ends_with(".py") ? " #" : "//"));
    code.erase(code.find_last_not_of(' ') + 1);
    // With line info, the instantiations of a template are one finding, whatever their modifiers.
    fingerprint.places.push_back({is_temporary_source(file) ? "" : file,
                                  source.empty() ? opcode : opcode.substr(0, opcode.find('.')),
                                  code});
  }
  std::ranges::sort(fingerprint.places, {}, [](const Fingerprint::Place& place) {
    return std::tie(place.file, place.instruction, place.code);
  });
  if (fingerprint.places.empty())
    fingerprint.message = masked(finding["message"].get<std::string>(), false);
  return fingerprint;
}

bool has_error(const Json& findings) {
  return std::any_of(findings.begin(), findings.end(),
                     [](const Json& finding) { return finding["severity"] == "error"; });
}

std::string reservations(const Json& report) {
  u64 layouts = 0;
  for (const char* list : {"findings", "hidden"}) {
    for (const Json& finding : report[list])
      layouts += finding["kind"] == "layout" && finding["severity"] == "warning" ? 1 : 0;
  }
  const Json& allowed = report["allowed"];
  const auto known = std::count_if(allowed.begin(), allowed.end(), [](const Json& finding) {
    return finding["allowed_by"] == "baseline";
  });
  std::string text = layouts == 0 ? "" : "; " + counted(layouts, "layout warning");
  if (!allowed.empty()) text += fmt::format("; {} allowed", counted(allowed.size(), "finding"));
  if (known == 0) return text;
  return text + (std::cmp_equal(known, allowed.size())
                     ? " by the baseline"
                     : fmt::format(", {} of them by the baseline", known));
}

Review::Review(const PolicyOptions& options) : policy_(options) {
  if (policy_.baseline.empty()) return;
  if (std::error_code absent; exists(policy_.baseline, absent)) {
    baseline_ = Baseline(policy_.baseline);
  } else if (!policy_.updates_baseline) {
    bad_input("{}: there is no such baseline; --update-baseline creates it",
              policy_.baseline.string());
  }
}

void Review::apply(Json& entry) {
  const std::string kernel = entry.value("kernel", "");
  if (!kernel.empty()) kernels_.insert(qualified_name(kernel));
  std::vector<Json> all;
  for (const char* list : kLists) {
    for (Json& finding : std::exchange(entry[list], Json::array()))
      all.push_back(std::move(finding));
  }
  for (Json& finding : all) {
    const char* list = judge(finding);
    // One instantiation of a template may be allowed, or denied, and another not.
    const bool is_new = seen_
                            .insert(list + finding["severity"].get<std::string>() +
                                    finding["context"]["identity"].get<std::string>())
                            .second;
    finding["context"]["repeat"] = !is_new;
    if (is_new) totals_[list].push_back(finding);
    entry[list].push_back(std::move(finding));
  }
  entry["limits"] = Json::array();
  for (const std::string& item : entry.value("unchecked", std::vector<std::string>())) {
    const std::string id = item.substr(item.rfind('[') + 1);  // As make_note ends the item.
    const Rule* note = find_rule(id.substr(0, id.find(']')));
    if (note == nullptr || !allows(*note, kernel)) entry["limits"].push_back(item);
  }
}

const char* Review::judge(Json& finding) {
  if (finding.contains("allowed_by")) {
    if (finding["context"].value("baseline", "?") != policy_.baseline) return "allowed";
    finding.erase("allowed_by");
    finding["context"]["overruled"] = true;
  }
  const Rule& rule = *find_rule(finding["rule"].get<std::string>());
  const std::string kernel = finding["kernel"];
  const SourceFiles files = source_files_of(finding);
  const PolicyEntry* entry = policy_.find(rule, kernel, files);
  const bool is_allowed = entry != nullptr && entry->allows;
  // The rest of such a launch never ran, so a pass would vouch for code that was not checked.
  if (rule.stops_launch() || rule.kind == FindingKind::deadlock) {
    if (is_allowed || policy_.updates_baseline)
      add_line(finding,
               "note: a fault that stops a launch cannot be allowed, or put in a baseline");
    return "findings";
  }
  if (is_allowed) {
    finding["allowed_by"] = entry->origin;
    if (!entry->reason.empty()) finding["reason"] = entry->reason;
    return "allowed";
  }
  if (entry != nullptr || policy_.warnings == "error") make_error(finding);
  const bool is_warning = finding["severity"] == "warning";
  if (is_warning && rule.kind != FindingKind::layout && !files.empty() &&
      std::ranges::all_of(
          files, [&](const auto& chain) { return is_generated(chain, qualified_name(kernel)); })) {
    finding["generated"] = true;
  }
  finding["context"]["quiet"] =
      is_warning && finding.contains("generated") && policy_.warnings != "full";
  if (is_known(finding)) return "allowed";
  return is_warning && policy_.warnings == "off" ? "hidden" : "findings";
}

bool Review::is_known(Json& finding) {
  if (policy_.baseline.empty()) return false;
  const Fingerprint fingerprint = fingerprint_of(finding);
  // Warnings in generated code fail nothing, and would bury the entries that need a review.
  const bool is_noise = finding.contains("generated") && finding["severity"] == "warning";
  const Baseline::Entry* known =
      baseline_.take(fingerprint, masked(finding["context"]["identity"].get<std::string>(), true),
                     policy_.updates_baseline && !is_noise);
  if (known == nullptr) {
    if (baseline_.has_like(fingerprint))
      add_line(finding, "note: the baseline has fewer findings like this; any of them may be new");
    return false;
  }
  finding["allowed_by"] = "baseline";
  finding["context"]["baseline"] = policy_.baseline.string();
  if (!known->reason.empty()) finding["reason"] = known->reason;
  return true;
}

bool Review::allows(const Rule& note, std::string_view kernel) const {
  const PolicyEntry* entry = policy_.find(note, kernel);
  return entry != nullptr && entry->allows;
}

std::vector<std::string> Review::conclude(bool is_whole) {
  std::vector<std::string> lines;
  u64 quiet = 0;
  for (const Json& finding : totals_["findings"]) {
    quiet += finding["context"].value("quiet", false) ? 1 : 0;
    is_whole &= !find_rule(finding["rule"].get<std::string>())->stops_launch();
  }
  if (quiet != 0) {
    lines.push_back(fmt::format("{} in generated or library code; see --warnings full",
                                counted(quiet, "warning")));
  }
  if (policy_.updates_baseline) {
    u64 gone = 0;
    for (const Baseline::Entry* entry : baseline_.stale()) gone += entry->count - entry->found;
    const u64 total = baseline_.save(policy_.baseline, !is_whole);
    lines.push_back(fmt::format("wrote {} to {}", counted(total, "finding"),
                                policy_.baseline.filename().string()));
    if (gone != 0) {
      lines.back() += is_whole ? fmt::format(", and removed {} stale", gone)
                               : fmt::format(", with {} that this partial run did not find", gone);
    }
  } else if (is_whole && !policy_.baseline.empty()) {
    list_stale(lines);
  }
  return lines;
}

void Review::list_stale(std::vector<std::string>& lines) {
  std::set<std::string> absent;
  Json& listed = totals_["stale"] = Json::array();
  for (const Baseline::Entry* entry : baseline_.stale()) {
    listed.push_back(entry->to_json());
    listed.back()["found"] = entry->found;
    if (entry->fingerprint.places.empty() || kernels_.contains(entry->fingerprint.kernel)) {
      lines.push_back("stale in the baseline: " + describe(*entry));
    } else {
      absent.insert(entry->fingerprint.kernel);
    }
  }
  if (absent.empty()) return;
  constexpr std::ptrdiff_t kMostNames = 5;
  const auto end = std::next(absent.begin(), std::min(kMostNames, std::ssize(absent)));
  lines.push_back(
      fmt::format("stale in the baseline, unless other runs cover them: {} that did "
                  "not run ({}{})",
                  counted(absent.size(), "kernel"), fmt::join(absent.begin(), end, ", "),
                  end == absent.end() ? "" : ", ..."));
}

}  // namespace tcsim::sim
