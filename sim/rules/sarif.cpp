#include "sim/rules/sarif.h"

#include "sim/rules/kernel_name.h"

namespace tcsim::sim {
namespace {

using Json = nlohmann::ordered_json;
using Path = std::filesystem::path;

Path repository_root(const Path& folder) {
  std::error_code absent;
  for (Path above = folder; above.has_relative_path(); above = above.parent_path()) {
    if (exists(above / ".git", absent)) return above;
  }
  return folder;
}

std::string percent_encoded(const Path& path) {
  std::string uri;
  for (const char c : path.native()) {
    const bool is_plain =
        std::isalnum(static_cast<u8>(c)) != 0 || contains(std::string_view("/-._~"), c);
    uri += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<u8>(c));
  }
  return uri;
}

/// In a message, SARIF reads square brackets as a link and braces as a placeholder.
Json plain_message(std::string_view text) {
  std::string escaped;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '{' || text[i] == '}') escaped += text[i];
    if (text.substr(i).starts_with("](")) escaped += '\\';
    escaped += text[i];
  }
  return {{"text", escaped}};
}

/// FNV-1a, whose value, unlike that of std::hash, is the same in every build.
u64 stable_hash(std::string_view text) {
  u64 hash = 0xcbf2'9ce4'8422'2325;
  for (const char c : text) hash = (hash ^ static_cast<u8>(c)) * 0x100'0000'01b3;
  return hash;
}

Json describe_rule(const Rule& rule) {
  return {{"id", rule.id},
          {"shortDescription", plain_message(rule.summary)},
          {"fullDescription", plain_message(rule.details)},
          {"help", plain_message(rule.help.empty() ? rule.details : rule.help)},
          {"defaultConfiguration", {{"level", name(rule.level)}}},
          {"properties", {{"tags", Json::array({name(rule.kind)})}}}};
}

class SarifWriter {
 public:
  SarifWriter(const Path& folder, std::string program, bool has_baseline)
      : folder_(folder),
        root_(repository_root(folder)),
        program_(std::move(program)),
        has_baseline_(has_baseline) {}

  void add(const Json& finding) {
    const Rule* rule = find_rule(finding["rule"].get<std::string>());
    const auto [indexed, is_new] = rule_indices_.try_emplace(rule, rules_.size());
    if (is_new) rules_.push_back(describe_rule(*rule));
    const std::string help = finding["help"];
    const u64 hash = stable_hash(fingerprint_of(finding).key());
    Json result{
        {"ruleId", rule->id},
        {"ruleIndex", indexed->second},
        {"level", finding["severity"]},
        {"message", plain_message(finding["message"].get<std::string>() +
                                  (help.empty() ? "" : "\nhelp: " + help))},
        {"locations", Json::array({location(finding, 0)})},
        {"partialFingerprints", {{"tcsim/v1", fmt::format("{:016x}:{}", hash, ++seen_[hash])}}},
        {"suppressions", Json::array()}};
    for (std::size_t i = 1; i < finding["sites"].size(); ++i) {
      result["relatedLocations"].push_back(location(finding, i));
      result["relatedLocations"].back()["id"] = i;
    }
    const std::string allowed_by = finding.value("allowed_by", "");
    if (!allowed_by.empty()) {
      result["suppressions"].push_back(
          {{"kind", "external"},
           {"status", "accepted"},
           {"justification", finding.value("reason", "allowed by " + allowed_by)}});
    }
    if (has_baseline_) result["baselineState"] = allowed_by == "baseline" ? "unchanged" : "new";
    results_.push_back(std::move(result));
  }

  Json finish(bool is_whole) const {
    const Json driver{{"name", "tcsim"}, {"semanticVersion", TCSIM_VERSION}, {"rules", rules_}};
    const Json run{
        {"tool", {{"driver", driver}}},
        {"invocations", Json::array({{{"executionSuccessful", is_whole}}})},
        {"originalUriBaseIds", {{"SRCROOT", {{"uri", "file://" + percent_encoded(root_ / "")}}}}},
        {"results", results_}};
    return {{"$schema", "https://json.schemastore.org/sarif-2.1.0.json"},
            {"version", "2.1.0"},
            {"runs", Json::array({run})}};
  }

 private:
  Json physical_location(const Path& file, u64 line) const {
    std::error_code absent;
    Path whole = (folder_ / file).lexically_normal();
    const auto is_outside = [&] { return *whole.lexically_relative(root_).begin() == ".."; };
    if (const Path real = weakly_canonical(whole, absent); is_outside() && !absent) whole = real;
    Json location{{"artifactLocation",
                   is_outside() ? Json{{"uri", "file://" + percent_encoded(whole)}}
                                : Json{{"uri", percent_encoded(whole.lexically_relative(root_))},
                                       {"uriBaseId", "SRCROOT"}}}};
    if (line != 0) location["region"] = {{"startLine", line}};
    return location;
  }

  Json location(const Json& finding, std::size_t index) const {
    Json location{{"physicalLocation", physical_location(program_, 0)}};
    if (index == finding["sites"].size()) return location;
    const Json& site = finding["sites"][index];
    const Json& context = finding["context"];
    if (context.contains("ptx")) {
      location["physicalLocation"] =
          physical_location(context["ptx"].get<std::string>(), site["ptx_line"]);
    }
    for (const std::string& frame : context["frames"][index].get<std::vector<std::string>>()) {
      if (frame.substr(frame.find_last_of("/\\") + 1) != site.value("source", "")) continue;
      const std::size_t colon = frame.rfind(':');
      location["physicalLocation"] =
          physical_location(frame.substr(0, colon), std::stoull(frame.substr(colon + 1)));
      break;
    }
    const std::string note = site["note"];
    location["message"] =
        plain_message(site["instruction"].get<std::string>() + (note.empty() ? "" : ", " + note));
    location["logicalLocations"].push_back(
        {{"fullyQualifiedName", qualified_name(finding["kernel"].get<std::string>())},
         {"kind", "function"}});
    return location;
  }

  Path folder_;
  Path root_;
  std::string program_;
  bool has_baseline_;
  Json rules_ = Json::array();
  Json results_ = Json::array();
  std::map<const Rule*, std::size_t> rule_indices_;
  std::map<u64, u64> seen_;  ///< How many results have each hash.
};

}  // namespace

std::string to_sarif(const Review& review, const Path& folder, const std::string& program,
                     bool is_whole) {
  SarifWriter writer(folder, program, !review.policy().baseline.empty());
  // Known findings come first, so that a new one like them does not take their fingerprint.
  for (const char* list : {"allowed", "findings"}) {
    for (const Json& finding : review.totals()[list]) writer.add(finding);
  }
  return io::to_text(writer.finish(is_whole));
}

}  // namespace tcsim::sim
