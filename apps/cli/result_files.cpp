#include "apps/cli/result_files.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/terminal.h"
#include "sim/rules/sarif.h"

namespace tcsim::cli {
namespace {

using Json = nlohmann::ordered_json;

std::vector<std::string> unchecked_in(const Outcome& outcome) {
  const std::vector<std::string> none;
  return outcome.report ? outcome.report->value("unchecked", none) : none;
}

void merge(const Case& done, Json& whole) {
  const Json& own = *done.outcome.report;
  for (const char* key : {"findings", "allowed", "mismatches", "products"}) {
    for (Json item : own.value(key, Json::array())) {
      item["case"] = done.name;
      whole[key].push_back(std::move(item));
    }
  }
  for (const std::string& part : unchecked_in(done.outcome))
    whole["unchecked"].push_back(fmt::format("{}: {}", done.name, part));
  for (const Json& item : own["evidence"]) {
    if (!contains(whole["evidence"], item)) whole["evidence"].push_back(item);
  }
}

}  // namespace

std::string to_json(const std::vector<Case>& cases, const Facts& facts, const Json& more) {
  constexpr std::array<std::string_view, 4> kStatuses{"passed", "failed", "bad-input",
                                                      "unsupported"};
  const bool alone = cases.size() == 1 && cases[0].outcome.report;
  Json whole = alone ? *cases[0].outcome.report
                     : Json{{"version", 1},
                            {"ok", true},
                            {"findings", Json::array()},
                            {"allowed", Json::array()},
                            {"mismatches", Json::array()},
                            {"evidence", Json::array()}};
  for (const auto& [key, value] : facts) whole[key] = value;
  whole.update(more);
  Json list = Json::array();
  for (const Case& done : cases) {
    const Outcome& outcome = done.outcome;
    if (outcome.status != kDone) whole["ok"] = false;
    if (outcome.report && !alone) merge(done, whole);
    list.push_back({{"name", done.name},
                    {"status", kStatuses.at(outcome.status)},
                    {"summary", outcome.summary}});
    if (!outcome.verdict.empty()) list.back()["verdict"] = outcome.verdict;
    if (outcome.report && outcome.report->contains("address_words"))
      list.back()["address_words"] = outcome.report->at("address_words");
    if (!outcome.report && !outcome.details.empty()) list.back()["details"] = outcome.details;
  }
  whole["cases"] = std::move(list);
  return io::to_text(whole);
}

std::string to_junit(const std::string& command, const std::vector<Case>& cases,
                     const Facts& facts) {
  constexpr std::array<std::string_view, 4> kElements{"", "failure", "error", "skipped"};
  std::array<std::size_t, 4> counts{};
  std::string body = "    <properties>\n";
  for (const auto& [key, value] : facts) {
    body += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", key, io::escape_xml(value));
  }
  body += "    </properties>\n";
  for (const Case& done : cases) {
    const Outcome& outcome = done.outcome;
    ++counts.at(outcome.status);
    body += fmt::format(R"(    <testcase classname="tcsim.{}" name="{}" time="{:.3f}">)", command,
                        io::escape_xml(done.name), done.seconds);
    if (outcome.status != kDone) {
      body += fmt::format(R"(<{0} message="{1}">{2}</{0}>)", kElements.at(outcome.status),
                          io::escape_xml(outcome.summary), io::escape_xml(outcome.details));
    }
    if (const auto unchecked = unchecked_in(outcome); !unchecked.empty()) {
      body +=
          fmt::format("<system-out>{}</system-out>",
                      io::escape_xml(fmt::format("not checked: {}", fmt::join(unchecked, "; "))));
    }
    body += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="tcsim {}" tests="{}" failures="{}" errors="{}" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                     command, cases.size(), counts[kFailed], counts[kBadInput],
                     counts[kUnsupported], body);
}

void protect_baseline(const sim::Review& review, const LaunchFlags& flags) {
  const Path& baseline = review.policy().baseline;
  std::error_code absent;
  for (const Path& output : {flags.suite.report, flags.suite.junit, flags.sarif}) {
    if (!output.empty() && !baseline.empty() &&
        weakly_canonical(absolute(output), absent) == weakly_canonical(baseline, absent))
      bad_input("{}: is the baseline; name another place for the output", output.string());
  }
}

void conclude_review(sim::Review& review, const LaunchFlags& flags, bool is_whole) {
  is_whole &= flags.options.check;
  std::fflush(stdout);
  for (const std::string& line : review.conclude(is_whole && flags.suite.shard == "1/1"))
    io::print(flags.program.empty() ? stdout : stderr, "{}: {}\n",
              flags.program.empty() ? "note" : "tcsim: note", line);
  if (flags.sarif.empty()) return;
  io::write_file(flags.sarif,
                 sim::to_sarif(review, flags.policy.folder,
                               flags.program.empty() ? "" : flags.program[0], is_whole));
}

}  // namespace tcsim::cli
