// Finds and reads tcsim.toml, or [tool.tcsim] in pyproject.toml.
#define TOML_ENABLE_FORMATTERS 0  // NOLINT(*-macro-*): toml++ is configured by macros
#include <toml++/toml.h>

#include "base/base.h"
#include "base/files.h"
#include "sim/rules/declared_product.h"
#include "sim/rules/policy.h"

namespace tcsim::sim {
namespace {

using Path = std::filesystem::path;

class SettingsReader {
 public:
  explicit SettingsReader(Path file) : file_(std::move(file)) {}

  /// Returns nothing for a pyproject.toml with no [tool.tcsim].
  std::optional<Policy> read() {
    const std::string text = io::read_file(file_);
    const bool is_shared = file_.filename() == "pyproject.toml";
    // A fault in a file that only other tools use is not tcsim's to report.
    if (is_shared && text.find("tool.tcsim") == std::string::npos &&
        text.find("[tool]") == std::string::npos)
      return std::nullopt;
    const toml::table whole = parse(text);
    const toml::node* own = is_shared ? whole.at_path("tool.tcsim").node() : &whole;
    if (own == nullptr) return std::nullopt;
    if (!own->is_table()) fail(*own, "tool.tcsim must be a table");
    for (const auto& [key, value] : *own->as_table()) read_setting(key.str(), value);
    // toml++ sorts keys, but ties between entries go to the later one in the file.
    for (auto& [position, entry] : entries_) policy_.entries.push_back(std::move(entry));
    return policy_;
  }

 private:
  toml::table parse(const std::string& text) const try {
    return toml::parse(text);
  } catch (const toml::parse_error& error) {
    bad_input("{}:{}: {}", file_.string(), error.source().begin.line, error.description());
  }

  std::string place_of(const toml::node& node) const {
    return fmt::format("{}:{}", file_.string(), node.source().begin.line);
  }

  [[noreturn]] void fail(const toml::node& node, const std::string& cause) const {
    bad_input("{}: {}", place_of(node), cause);
  }

  std::string string_of(std::string_view key, const toml::node& node) const {
    std::string text = node.value_or(std::string());
    if (text.empty()) fail(node, fmt::format("{} must be a string that is not empty", key));
    return text;
  }

  void read_setting(std::string_view key, const toml::node& value) {
    if (key == "allow" || key == "deny") {
      if (!value.is_array())
        fail(value, fmt::format(R"({0} must be a list, as in {0} = ["race/no-syncwarp"])", key));
      for (const toml::node& item : *value.as_array())
        entries_.emplace(item.source().begin, read_entry(key == "allow", item));
    } else if (key == "expect") {
      if (!value.is_array())
        fail(value, R"(expect must be a list, as in expect = ["d[m,n] = a[m,k] * b[n,k]"])");
      for (const toml::node& item : *value.as_array()) {
        const std::string text = string_of("a product", item);
        with_context([&] { return place_of(item); },
                     [&] { policy_.expect.push_back(DeclaredProduct(text).text); });
      }
    } else if (key == "warnings") {
      const std::string mode = string_of(key, value);
      with_context([&] { return place_of(value); }, [&] { policy_.set_warnings(mode); });
    } else if (key == "baseline") {
      policy_.baseline = (file_.parent_path() / string_of(key, value)).lexically_normal();
    } else {
      fail(value,
           fmt::format("unknown key '{}'; the keys are allow, deny, baseline, expect and warnings",
                       key));
    }
  }

  /// An entry is a string as the flags take it, or a table.
  PolicyEntry read_entry(bool allows, const toml::node& item) const {
    const toml::table no_keys;
    const toml::table& keys = item.is_table() ? *item.as_table() : no_keys;
    for (const auto& [key, value] : keys) {
      if (!one_of(key.str(), {"rule", "kernel", "path", "reason"}))
        fail(value, fmt::format("unknown key '{}'; an entry has rule, kernel, path and reason",
                                key.str()));
    }
    const toml::node& rule = keys.contains("rule") ? *keys.get("rule") : item;
    const std::string text = string_of("an entry's rule", rule);
    PolicyEntry entry =
        with_context([&] { return place_of(rule); }, [&] { return PolicyEntry(allows, text); });
    for (const auto& [key, member] :
         {std::pair("kernel", &entry.kernel), {"path", &entry.path}, {"reason", &entry.reason}}) {
      if (keys.contains(key)) *member = string_of(key, *keys.get(key));
    }
    entry.folder = file_.parent_path();
    entry.origin = fmt::format("{}:{}", file_.filename().string(), item.source().begin.line);
    return entry;
  }

  Path file_;
  Policy policy_;
  std::multimap<toml::source_position, PolicyEntry> entries_;
};

}  // namespace

Policy read_settings(const Path& file) {
  if (auto policy = SettingsReader(file.lexically_normal()).read()) return *std::move(policy);
  bad_input("{}: has no [tool.tcsim]", file.string());
}

Policy find_settings(const Path& start) {
  std::error_code absent;
  for (Path folder = start.lexically_normal();; folder = folder.parent_path()) {
    for (const char* name : {"tcsim.toml", "pyproject.toml"}) {
      if (!exists(folder / name, absent)) continue;
      if (auto policy = SettingsReader(folder / name).read()) return *std::move(policy);
    }
    if (folder == folder.parent_path()) return {};
  }
}

}  // namespace tcsim::sim
