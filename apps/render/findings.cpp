#include "apps/render/findings.h"

namespace tcsim::render {

std::string to_text(const nlohmann::ordered_json& findings, const sim::Policy& policy,
                    std::set<std::string>* earlier) {
  // Without line info, each instruction of an unrolled loop is a finding of its own.
  constexpr int kMostOfOnePattern = 4;
  std::string text;
  std::map<std::string, int> seen;
  std::map<std::string, int> left_out;
  for (const auto& finding : findings) {
    const auto& context = finding["context"];
    const auto member = [&](const char* key) { return finding[key].get<std::string>(); };
    const std::string pattern = context["pattern"];
    const bool is_minor = finding["severity"] == "warning" && finding["kind"] != "layout";
    if (context.value("quiet", false)) continue;
    if (earlier != nullptr &&
        (context["repeat"] == true || (is_minor && !earlier->insert(pattern).second)))
      continue;
    const int count = ++seen[pattern];
    if (!is_minor || policy.warnings == "full" || finding["sites"].empty()) {
      if (count <= kMostOfOnePattern) {
        text += member("text");
      } else {
        ++left_out[member("rule")];
      }
    } else if (count == 1) {
      const auto& site = finding["sites"][0];
      const std::string source = site.value("source", "");
      text += fmt::format("warning[{}]: {} ({}{}ptx {}) [{}]\n", member("kind"), member("message"),
                          source, source.empty() ? "" : ", ", site["ptx_line"].get<int>(),
                          member("rule"));
    }
  }
  for (const auto& [rule, count] : left_out)
    text += fmt::format("and {} more of {}, which --report lists\n", count, rule);
  return text;
}

}  // namespace tcsim::render
