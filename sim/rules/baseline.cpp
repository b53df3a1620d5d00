#include "sim/rules/baseline.h"

#include <fmt/format.h>

#include "base/files.h"

namespace tcsim::sim {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kBaselineVersion = 1;

std::string optional_string(const io::JsonView& object, const std::string& key) {
  const auto member = object.find(key);
  return member ? member->string() : "";
}

Baseline::Entry read_entry(const io::JsonView& item) {
  item.allow_keys({"rule", "kernel", "sites", "message", "count", "reason"});
  Fingerprint fingerprint{
      item["rule"].string(), item["kernel"].string(), {}, optional_string(item, "message")};
  for (const io::JsonView& site : item["sites"].items()) {
    site.allow_keys({"file", "instruction", "code"});
    fingerprint.places.push_back({optional_string(site, "file"), site["instruction"].string(),
                                  optional_string(site, "code")});
  }
  return {fingerprint, static_cast<u64>(item["count"].integer(1, s128{1} << 32)),
          optional_string(item, "reason")};
}

bool lacks_code(const Fingerprint& fingerprint) {
  return std::ranges::any_of(fingerprint.places,
                             [](const Fingerprint::Place& place) { return place.code.empty(); });
}

}  // namespace

std::string Fingerprint::key(bool with_code) const {
  std::vector<std::string> parts;
  for (const Place& place : places) {
    std::string code = with_code ? place.code : "";
    // Bytes above ASCII are dropped too, since JSON cannot carry those that are not UTF-8.
    std::erase_if(code, [](u8 byte) { return byte <= ' ' || byte > '~'; });
    parts.push_back(fmt::format("{}\t{}\t{}", place.file, place.instruction, code));
  }
  std::ranges::sort(parts);
  return fmt::format("{}\n{}\n{}\n{}", kernel, rule, fmt::join(parts, "\n"), message);
}

Json Baseline::Entry::to_json() const {
  Json entry{{"kernel", fingerprint.kernel}, {"rule", fingerprint.rule}, {"count", count}};
  if (!reason.empty()) entry["reason"] = reason;
  if (!fingerprint.message.empty()) entry["message"] = fingerprint.message;
  Json& sites = entry["sites"] = Json::array();
  for (const Fingerprint::Place& place : fingerprint.places) {
    Json& site = sites.emplace_back();
    if (!place.file.empty()) site["file"] = place.file;
    site["instruction"] = place.instruction;
    if (!place.code.empty()) site["code"] = place.code;
  }
  return entry;
}

Baseline::Baseline(const std::filesystem::path& file) {
  const std::string text = io::read_file(file);
  if (text.empty()) return;
  const auto read = [&] {
    const nlohmann::json json = io::parse_json(text);
    const io::JsonView whole(json);
    // A report has a version and findings too, and an update must not replace one by mistake.
    const int version = whole["tcsim_baseline"].as<int>();
    if (version != kBaselineVersion)
      bad_input("the baseline has version {}, but this tcsim reads {}", version, kBaselineVersion);
    whole.allow_keys({"tcsim_baseline", "findings"});
    for (const io::JsonView& item : whole["findings"].items()) {
      const Entry entry = read_entry(item);
      entries_.emplace(entry.fingerprint.key(false), entry);
    }
  };
  with_context([&] { return file.string(); }, read);
}

const Baseline::Entry* Baseline::take(const Fingerprint& fingerprint, const std::string& identity,
                                      bool adds) {
  const std::string key = fingerprint.key();
  const Entry*& taken = taken_[key + '\n' + identity];
  if (taken != nullptr) return taken;
  Entry* exact = nullptr;
  Entry* best = nullptr;
  for (auto [at, end] = entries_.equal_range(fingerprint.key(false)); at != end; ++at) {
    Entry& entry = at->second;
    const bool is_exact = entry.fingerprint.key() == key;
    const bool is_loose = lacks_code(fingerprint) || lacks_code(entry.fingerprint);
    if (is_exact) exact = &entry;
    if (entry.found < entry.count && (is_exact || (is_loose && best == nullptr))) best = &entry;
  }
  if (best == nullptr && adds) {
    best = exact != nullptr ? exact
                            : &entries_.emplace(fingerprint.key(false), Entry{fingerprint})->second;
  }
  if (best != nullptr) ++best->found;
  return taken = best;
}

bool Baseline::has_like(const Fingerprint& fingerprint) const {
  const auto [first, end] = entries_.equal_range(fingerprint.key(false));
  return std::any_of(first, end, [&](const auto& item) {
    return item.second.fingerprint.key() == fingerprint.key();
  });
}

std::vector<const Baseline::Entry*> Baseline::stale() const {
  std::vector<const Entry*> stale;
  for (const auto& [key, entry] : entries_) {
    if (entry.found < entry.count) stale.push_back(&entry);
  }
  return stale;
}

u64 Baseline::save(const std::filesystem::path& file, bool keeps_stale) const {
  std::multimap<std::string, Entry> sorted;
  for (const auto& [key, entry] : entries_) sorted.emplace(entry.fingerprint.key(), entry);
  Json list = Json::array();
  u64 total = 0;
  for (auto& [key, entry] : sorted) {
    entry.count = std::max(entry.found, keeps_stale ? entry.count : 0);
    if (entry.count != 0) list.push_back(entry.to_json());
    total += entry.count;
  }
  const Json whole{{"tcsim_baseline", kBaselineVersion}, {"findings", list}};
  // One member a line, so that changes to different entries merge.
  io::write_file(file, whole.dump(2, ' ', false, Json::error_handler_t::replace) + '\n');
  return total;
}

}  // namespace tcsim::sim
