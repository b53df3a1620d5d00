#include "sim/session/verdict.h"

#include "base/terminal.h"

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
          {"kernel", ""},
          {"text", fmt::format("error[{}]: {}\n", name(rule.kind), rule.summary)},
          {"context", context_of(make_finding("deadlock/exit-while-waiting", ""), "")}};
}

}  // namespace

void Verdict::add(std::string_view lines) {
  for (const std::string_view line : split(lines, '\n')) {
    if (!line.empty()) add_entry(Json::parse(line));
  }
}

void Verdict::add_entry(Json entry) {
  if (entry.contains("refused") || entry.contains("if_unread") || entry.contains("unfinished"))
    return deferred_.push_back(entry);
  if (entry.contains("time")) {
    const Json& time = entry["time"];
    const auto [total, is_new] = times_.try_emplace(time["work"], time);
    if (is_new) return;
    total->second["seconds"] =
        total->second["seconds"].get<double>() + time["seconds"].get<double>();
    for (const char* count : {"runs", "reused"})
      total->second[count] = total->second[count].get<u64>() + time[count].get<u64>();
    return;
  }
  launches += entry.value("launches", u64{0});
  review.apply(entry);
  for (const Json& finding : entry["findings"]) {
    const Json& context = finding["context"];
    if (context["repeat"] == true) continue;
    if (context.contains("overruled")) {
      late_findings.push_back(finding);
    } else if (entry.contains("printed_to") && entry["printed_to"] != io::identity_of_stderr()) {
      redirected_findings.push_back(finding);
    }
  }
  for (const Json& item : entry.value("evidence", Json::array())) add_once("evidence", item);
  for (Json product : entry.value("products", Json::array())) {
    product["kernel"] = entry["kernel"];
    add_once("products", product);
    compared_.insert(product.value("declared", ""));
  }
  for (const std::string& item : entry.value("unchecked", std::vector<std::string>())) {
    if (!add_once("unchecked", item)) continue;
    add_once("notes", "not checked in " + item);
    skipped += item.ends_with(make_note("skipped-checks", "")) ? 1 : 0;
    if (contains(entry["limits"], Json(item))) limits.push_back("not checked: " + item);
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

void Verdict::add_late(const Json& findings) {
  Json entry{{"findings", findings}};
  review.apply(entry);
  for (const Json& finding : entry["findings"]) {
    if (finding["context"]["repeat"] == false) late_findings.push_back(finding);
  }
}

void Verdict::add_limit(RuleId rule, const std::string& text) {
  const std::string note = fmt::format("{} [{}]", text, rule->id);
  if (add_once("notes", note) && !review.allows(*rule)) limits.push_back(note);
}

void Verdict::conclude(int program_status, const std::set<std::string>& stopped) {
  program_status_ = program_status;
  for (const Json& entry : deferred_) {
    if (!entry.contains("unfinished")) {
      refused += entry.count("refused");
      const bool unread = entry.contains("if_unread") && !read_.contains(entry["read_as"]);
      add_late(entry[unread ? "if_unread" : "findings"]);
    } else if (entry["waiting"] == true && program_status == 0) {
      add_late(Json::array({abandoned_wait()}));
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
  for (const std::string& product : review.policy().expect) {
    if (launches != 0 && !compared_.contains(product) && limits.empty())
      add_limit("unproved", fmt::format("no kernel was seen to store '{}'", product));
  }
  if (launches == 0 && limits.empty() && unsupported.empty() && program_status == 0 &&
      !has_errors())
    add_limit("no-launch", "no kernel ran; if that is intended, pass --allow no-launch");
}

int Verdict::status() const {
  if (has_errors()) return 1;
  const bool is_limited = program_status_ == 0 && !limits.empty();
  return is_limited || !unsupported.empty() ? 3 : program_status_;
}

Verdict::Json Verdict::times() const {
  std::vector<Json> all;
  all.reserve(times_.size());
  for (const auto& [work, total] : times_) all.push_back(total);
  std::ranges::stable_sort(all, std::greater{},
                           [](const Json& each) { return each["seconds"].get<double>(); });
  return all;
}

Verdict::Json Verdict::report() const {
  Json whole = report_;
  whole.update(published(review.totals()));
  whole.update({{"ok", status() == 0},
                {"launches", launches},
                {"refused", refused},
                {"status", program_status_}});
  if (!times_.empty()) whole["times"] = times();
  if (!unsupported.empty()) whole["unsupported"] = unsupported;
  return whole;
}

}  // namespace tcsim::sim
