// Strict reading of JSON, with errors that say where.
#pragma once

#include <limits>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "base/base.h"

namespace tcsim::io {

/// Throws InputError for invalid JSON, duplicate keys, and nesting deeper than 64.
nlohmann::json parse_json(std::string_view text);
/// Formats JSON with indentation and a final newline. Short lists and objects stay on one line.
std::string to_text(const nlohmann::ordered_json& value);

/// A JSON value with its path, such as `args[2].offset`. Each accessor throws an InputError that
/// names the path if the value has the wrong type or range.
class JsonView {
 public:
  explicit JsonView(const nlohmann::json& value, std::string path = "")
      : value_(&value), path_(std::move(path)) {}

  const nlohmann::json& json() const { return *value_; }
  const std::string& path() const { return path_; }
  [[noreturn]] void fail(std::string_view cause) const;

  /// Throws unless the value is an object whose keys are all among `keys`.
  void allow_keys(std::initializer_list<std::string_view> keys) const;
  JsonView operator[](const std::string& key) const;
  std::optional<JsonView> find(const std::string& key) const;
  std::vector<std::pair<std::string, JsonView>> members() const;
  std::vector<JsonView> items() const;

  std::string string() const;
  bool boolean() const;
  double number() const;
  s128 integer(s128 least, s128 most) const;
  template <class T>
  T as() const {
    return static_cast<T>(integer(std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
  }
  template <class T>
  std::vector<T> list() const {
    std::vector<T> values;
    for (const JsonView& item : items()) values.push_back(item.as<T>());
    return values;
  }

 private:
  void expect(bool holds, std::string_view what) const;

  const nlohmann::json* value_;
  std::string path_;
};

}  // namespace tcsim::io
