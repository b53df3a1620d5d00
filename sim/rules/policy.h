// A project's policy: which rules it allows or denies, and where. Flags and a settings file state
// it.
//
// Of the entries that match a finding, one decides. A flag beats the file. Then an entry that names
// a kernel and a path beats one that names either, which beats one that names neither. Then the
// entry that covers fewer rules wins, and last the later one.
#pragma once

#include <filesystem>

#include "sim/rules/rule.h"

namespace tcsim::sim {

/// The flags, as the user gave them. Each process that judges findings builds its Policy from them.
struct PolicyOptions {
  /// In order: "allow" or "deny", and a text of the form RULE[@kernel=NAME][@path=PATH].
  std::vector<std::pair<std::string, std::string>> entries{};
  std::string folder{};  ///< The working directory, which the paths below are relative to.
  /// The settings file, or the folder from which to search upwards. If empty, `folder`.
  std::string settings{};
  std::string warnings{};
  std::string baseline{};
  bool update_baseline = false;
  std::vector<std::string> expect{};  ///< Texts that DeclaredProduct parses.
};

struct PolicyEntry {
  /// Parses RULE[@kernel=NAME][@path=PATH]. Throws InputError.
  PolicyEntry(bool is_allow, const std::string& text);

  bool allows;
  std::vector<const Rule*> rules;
  std::string kernel;            ///< A pattern, or empty for every kernel.
  std::string path;              ///< A pattern for a file or a folder, or empty for all code.
  std::filesystem::path folder;  ///< What `path` is relative to.
  bool is_flag = false;
  std::string origin;  ///< "--allow race" or "tcsim.toml:3".
  std::string reason;
};

/// For each of a finding's leading instructions, the source files in its chain of inlined calls.
using SourceFiles = std::vector<std::vector<std::string>>;

struct Policy {
  Policy() = default;
  /// Reads the settings file, if there is one, and lays the flags over it. Throws InputError.
  explicit Policy(const PolicyOptions& options);

  /// The entry that decides, or null. A path in `allow` must hold all leading instructions, so that
  /// a race between a library and the user's code is not allowed along with the library.
  const PolicyEntry* find(const Rule& rule, std::string_view kernel,
                          const SourceFiles& files = {}) const;
  /// Throws InputError unless `mode` is "brief", "full", "off" or "error".
  void set_warnings(const std::string& mode);

  std::vector<PolicyEntry> entries;
  std::string warnings = "brief";
  std::filesystem::path baseline;  ///< Absolute, or empty.
  bool updates_baseline = false;
  std::vector<std::string> expect;  ///< The declared products, which are known to parse.
};

/// Reads a tcsim.toml, or [tool.tcsim] of a pyproject.toml. Throws InputError, with the line.
Policy read_settings(const std::filesystem::path& file);
/// Reads the nearest settings in or above a folder. With none, it returns the default policy.
Policy find_settings(const std::filesystem::path& start);

}  // namespace tcsim::sim
