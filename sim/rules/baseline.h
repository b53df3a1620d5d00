// A baseline: the findings that a project knows of, so that only new ones fail.
//
// An entry has no line number and no folder. It names the rule, the kernel, and for each leading
// instruction the file's name and the text of the line. Several findings can agree in all of that,
// so an entry also has a count, and a finding beyond the count is new.
#pragma once

#include <filesystem>
#include <map>
#include <set>

#include "base/json.h"

namespace tcsim::sim {

/// What stays the same about a finding when its source is edited elsewhere, or moved.
struct Fingerprint {
  struct Place {
    std::string file;
    std::string instruction;
    std::string code;  ///< Empty if the source cannot be read. It then matches any code.
  };

  /// Equal for equal fingerprints. White space in the code does not count.
  std::string key(bool with_code = true) const;

  std::string rule;
  std::string kernel;
  std::vector<Place> places{};
  std::string message{};  ///< Only for a finding with no instruction. Its numbers are masked.
};

class Baseline {
 public:
  struct Entry {
    nlohmann::ordered_json to_json() const;

    Fingerprint fingerprint;
    u64 count = 0;
    std::string reason{};  ///< Written by the user, and kept by updates.
    u64 found = 0;         ///< How many of this run's findings the entry has taken.
  };

  Baseline() = default;
  /// Throws InputError.
  explicit Baseline(const std::filesystem::path& file);

  /// The entry that takes a finding, or null if the finding is new. If `adds`, a new finding gets
  /// an entry. Repeats of a finding have one `identity`, and count once.
  const Entry* take(const Fingerprint& fingerprint, const std::string& identity, bool adds);
  /// Whether an entry matches, whatever its count.
  bool has_like(const Fingerprint& fingerprint) const;
  /// The entries that have taken fewer findings than their count, in the order of the file.
  std::vector<const Entry*> stale() const;
  /// Writes the file, whole or not at all. Returns the number of findings in it.
  u64 save(const std::filesystem::path& file, bool keeps_stale) const;

 private:
  std::multimap<std::string, Entry> entries_;  ///< By the key without code.
  std::map<std::string, const Entry*> taken_;  ///< By key and identity.
};

}  // namespace tcsim::sim
