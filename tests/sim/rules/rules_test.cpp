#include <gmock/gmock.h>

#include <set>

#include "sim/rules/finding_set.h"
#include "sim/rules/rule_id.h"

namespace tcsim::sim {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Site site(int line, std::string opcode = "ld.shared.b32", std::vector<std::string> inlined = {}) {
  return {line, "", std::move(opcode), {}, 0, "", std::move(inlined)};
}

Finding race(Site first, Site second, std::string message = "") {
  return make_finding("race/between-warps", std::move(message),
                      {std::move(first), std::move(second)});
}

TEST(Rules, EveryRowIsWellFormed) {
  std::set<std::string_view> ids;
  for (const Rule& rule : all_rules()) {
    SCOPED_TRACE(rule.id);
    EXPECT_TRUE(ids.insert(rule.id).second);
    const std::string prefix = rule.level == Level::note ? "" : std::string(name(rule.kind)) + "/";
    EXPECT_THAT(std::string(rule.id), testing::MatchesRegex(prefix + "[a-z0-9-]+"));
    EXPECT_FALSE(rule.source.empty() || rule.summary.empty() || rule.details.empty());
    EXPECT_TRUE(rule.level == Level::error || !rule.stops_launch());
  }
}

TEST(Rules, AFindingTakesWhatItOmitsFromItsRow) {
  const Finding plain = make_finding("race/no-syncwarp", "");
  const Rule& rule = rule_of(plain);
  EXPECT_EQ(plain.severity, Severity::warning);
  EXPECT_EQ(plain.kind, FindingKind::race);
  EXPECT_EQ(plain.message, rule.summary);
  EXPECT_EQ(plain.help, rule.help);
  EXPECT_EQ(make_finding("race/no-syncwarp", "", {}, "other help").help, "other help");
}

TEST(Rules, UsersNameThemByIdKindOrPattern) {
  EXPECT_EQ(rules_matching("trap/abort").size(), 1U);
  EXPECT_EQ(rules_matching("trap").size(), 2U);
  EXPECT_EQ(rules_matching("*/no-proxy-fence*").size(), 3U);
  EXPECT_THAT([] { rules_matching("protocol/no-syncwrap"); },
              ThrowsMessage<InputError>(HasSubstr("nearest are race/no-syncwarp")));
}

TEST(FindingSet, FoldsByRuleAndInstructionsAndNotByMessage) {
  FindingSet set;
  EXPECT_TRUE(set.add(race(site(1), site(2))));
  EXPECT_FALSE(set.add(race(site(2), site(1), "the other order")));
  EXPECT_TRUE(set.add(race(site(1), site(3))));
  EXPECT_TRUE(set.add(make_finding("race/between-lanes", "", {site(1), site(2)})));
  EXPECT_TRUE(set.add(race(site(1), site(2)), 0, "another kernel"));
  EXPECT_EQ(set.take().size(), 4U);
}

TEST(FindingSet, LineInfoFoldsUnrolledCopiesAndInstantiations) {
  const std::vector<std::string> load{"tile.h:7", "a.cu:20"};
  const Site store = site(9, "st.shared.f32", {"a.cu:19"});
  FindingSet set;
  EXPECT_TRUE(set.add(race(site(1, "ld.shared.f32", load), store), 0, "f<float>"));
  EXPECT_FALSE(set.add(race(site(2, "ld.shared.f64", load), store), 0, "f<double>"));
  EXPECT_TRUE(set.add(race(site(3, "atom.shared.add.f32", load), store)));

  const Finding other_caller = race(site(4, "ld.shared.f32", {"tile.h:7", "a.cu:30"}), store);
  EXPECT_TRUE(set.add(other_caller));
  EXPECT_EQ(pattern_of(other_caller), pattern_of(race(site(1, "ld.shared.f32", load), store)));
}

TEST(FindingSet, KeepsTheLowestRankAndPutsErrorsFirst) {
  FindingSet set;
  set.add(make_finding("race/no-syncwarp", "warning", {site(5)}), 0);
  set.add(race(site(1), site(2), "rank 7"), 7);
  set.add(race(site(1), site(2), "rank 3"), 3);
  set.add(race(site(1), site(2), "rank 3 again"), 3);
  set.add(race(site(1), site(4), "rank 9"), 9);
  EXPECT_THAT(set.take(8), testing::ElementsAre(testing::Field(&Finding::message, "rank 3"),
                                                testing::Field(&Finding::message, "warning")));
  EXPECT_TRUE(set.take().empty());
}

}  // namespace
}  // namespace tcsim::sim
