#include "sim/session/verdict.h"

namespace tcsim::sim {
namespace {

Verdict::Json abandoned_wait() {
  const Rule& rule = *RuleId("deadlock/exit-while-waiting");
  return {{"rule", rule.id},
          {"kind", name(rule.kind)},
          {"severity", name(rule.level)},
          {"message", rule.summary},
          {"help", rule.help},
          {"sites", Verdict::Json::array()},
          {"kernel", ""}};
}

}  // namespace

std::vector<std::string> allowed_notes(const std::vector<std::string>& patterns) {
  std::vector<std::string> ids;
  for (const std::string& pattern : patterns) {
    for (const Rule* rule : rules_matching(pattern)) {
      if (rule->level != Level::note)
        bad_input("--allow {}: only notes, such as no-launch, can be allowed", pattern);
      ids.emplace_back(rule->id);
    }
  }
  return ids;
}

std::optional<std::string> first_limit(const std::vector<std::string>& unchecked,
                                       const std::vector<std::string>& allowed) {
  for (const std::string& item : unchecked) {
    const auto is_its_note = [&](const std::string& id) { return item.ends_with('[' + id + ']'); };
    if (std::ranges::none_of(allowed, is_its_note)) return "not checked: " + item;
  }
  return std::nullopt;
}

void Verdict::add(std::string_view lines) {
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) add_entry(Json::parse(line));
  }
}

void Verdict::add_entry(const Json& entry) {
  if (entry.contains("refused") || entry.contains("unfinished")) return deferred_.push_back(entry);
  launches += entry.value("launches", u64{0});
  for (const Json& finding : entry.value("findings", Json::array())) add_finding(finding);
  for (const Json& item : entry.value("evidence", Json::array())) add_once("evidence", item);
  for (const std::string& item : entry.value("unchecked", std::vector<std::string>())) {
    if (!add_once("unchecked", item)) continue;
    add_once("notes", "not checked in " + item);
    if (const auto limit = first_limit({item}, allowed_)) limits.push_back(*limit);
  }
  if (entry.contains("note")) add_once("notes", entry["note"]);
  unsupported = entry.value("unsupported", unsupported);
  if (entry.contains("read")) read_.insert(entry["read"].get<std::string>());
  if (entry.contains("program")) programs_.insert(entry["program"].get<std::string>());
}

bool Verdict::add_once(const char* list, const Json& item) {
  const bool is_new = listed_.insert(list + item.dump()).second;
  if (is_new) report_[list].push_back(item);
  return is_new;
}

bool Verdict::add_finding(const Json& finding) {
  has_errors |= finding["severity"] == "error";
  return add_once("findings", finding);
}

void Verdict::add_limit(RuleId rule, const std::string& text) {
  const std::string note = fmt::format("{} [{}]", text, rule->id);
  if (add_once("notes", note) && !contains(allowed_, rule->id)) limits.push_back(note);
}

void Verdict::conclude(int program_status, const std::set<std::string>& stopped) {
  program_status_ = program_status;
  const auto add_late = [&](const Json& finding) {
    if (add_finding(finding)) late_findings.push_back(finding);
  };
  for (const Json& entry : deferred_) {
    if (entry.contains("refused")) {
      ++refused;
      const bool unread = entry.contains("if_unread") && !read_.contains(entry["read_as"]);
      for (const Json& finding : entry[unread ? "if_unread" : "findings"]) add_late(finding);
    } else if (entry["waiting"] == true && program_status == 0) {
      add_late(abandoned_wait());
    } else {
      add_limit("unfinished", fmt::format("{} was not checked to its end",
                                          entry["unfinished"].get<std::string>()));
    }
  }
  for (const std::string& program : stopped) {
    const std::string text = fmt::format("{} outlived the program, and was stopped", program);
    if (programs_.contains(program)) {
      add_limit("left-running", text);
    } else {
      add_once("notes", text);
    }
  }
  if (launches == 0 && limits.empty() && unsupported.empty() && program_status == 0 && !has_errors)
    add_limit("no-launch", "no kernel ran; if that is intended, pass --allow no-launch");
}

int Verdict::status() const {
  if (has_errors) return 1;
  const bool is_limited = program_status_ == 0 && !limits.empty();
  return is_limited || !unsupported.empty() ? 3 : program_status_;
}

Verdict::Json Verdict::report() const {
  Json whole = report_;
  whole.update({{"ok", status() == 0},
                {"launches", launches},
                {"refused", refused},
                {"status", program_status_}});
  if (!unsupported.empty()) whole["unsupported"] = unsupported;
  return whole;
}

}  // namespace tcsim::sim
