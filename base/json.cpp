#include "base/json.h"

#include <fmt/format.h>

#include <cmath>
#include <set>

namespace tcsim::io {
namespace {

using nlohmann::json;
using nlohmann::ordered_json;

/// A SAX pass before parsing, which rejects duplicate keys and deep nesting.
class Checker final : public nlohmann::json_sax<json> {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(number_integer_t /*value*/) override { return true; }
  bool number_unsigned(number_unsigned_t /*value*/) override { return true; }
  bool number_float(number_float_t /*value*/, const string_t& /*text*/) override { return true; }
  bool string(string_t& /*value*/) override { return true; }
  bool binary(binary_t& /*value*/) override { return true; }
  bool start_array(std::size_t size) override { return start_object(size); }
  bool end_array() override { return end_object(); }

  bool start_object(std::size_t /*size*/) override {
    constexpr std::size_t kMaxNesting = 64;
    if (keys_.size() == kMaxNesting) bad_input("the JSON nests more than {} deep", kMaxNesting);
    keys_.emplace_back();
    return true;
  }
  bool key(string_t& text) override {
    if (!keys_.back().insert(text).second) bad_input("the key \"{}\" is given twice", text);
    return true;
  }
  bool end_object() override {
    keys_.pop_back();
    return true;
  }
  bool parse_error(std::size_t /*at*/, const std::string& token,
                   const json::exception& error) override {
    const std::string_view message = error.what();
    // Python's json module writes NaN and Infinity, which JSON does not have.
    const bool is_special = token.ends_with('N') || token.ends_with('I');
    bad_input("not valid JSON: {:.300}{}", message.substr(message.find("] ") + 2),
              is_special ? R"(; write NaN and Infinity as "nan" and "inf")" : "");
  }

 private:
  std::vector<std::set<std::string>> keys_;
};

std::string compact(const ordered_json& value) {
  return value.dump(-1, ' ', false, ordered_json::error_handler_t::replace);
}

std::string render(const ordered_json& value, std::size_t indent) {
  if (!value.is_structured()) return compact(value);
  std::vector<std::string> parts;
  std::size_t length = indent;
  for (const auto& entry : value.items()) {
    parts.push_back((value.is_object() ? compact(entry.key()) + ": " : "") +
                    render(entry.value(), indent + 2));
    length += parts.back().size() + 2;
  }
  const std::string_view brackets = value.is_object() ? "{}" : "[]";
  constexpr std::size_t kLineWidth = 200;
  if (length <= kLineWidth && indent != 0)
    return fmt::format("{}{}{}", brackets[0], fmt::join(parts, ", "), brackets[1]);
  const std::string margin(indent, ' ');
  return fmt::format("{0}\n{1}  {2}\n{1}{3}", brackets[0], margin,
                     fmt::join(parts, ",\n  " + margin), brackets[1]);
}

}  // namespace

json parse_json(std::string_view text) {
  Checker checker;
  json::sax_parse(text, &checker);
  return json::parse(text);
}

std::string to_text(const ordered_json& value) { return render(value, 0) + '\n'; }

void JsonView::fail(std::string_view cause) const {
  bad_input("{}{}{}", path_, path_.empty() ? "" : ": ", cause);
}

void JsonView::expect(bool holds, std::string_view what) const {
  if (!holds) fail(fmt::format("expected {}, not {:.60}", what, value_->dump()));
}

void JsonView::allow_keys(std::initializer_list<std::string_view> keys) const {
  for (const auto& [key, member] : members()) {
    if (!contains(keys, key))
      fail(fmt::format("unknown key \"{}\"; the keys are {}", key, fmt::join(keys, ", ")));
  }
}

std::optional<JsonView> JsonView::find(const std::string& key) const {
  expect(value_->is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end()) return std::nullopt;
  return JsonView(*found, path_.empty() ? key : path_ + "." + key);
}

JsonView JsonView::operator[](const std::string& key) const {
  if (auto found = find(key)) return *std::move(found);
  fail(fmt::format("the key \"{}\" is missing", key));
}

std::vector<std::pair<std::string, JsonView>> JsonView::members() const {
  expect(value_->is_object(), "an object");
  std::vector<std::pair<std::string, JsonView>> all;
  for (const auto& entry : value_->items()) all.emplace_back(entry.key(), (*this)[entry.key()]);
  return all;
}

std::vector<JsonView> JsonView::items() const {
  expect(value_->is_array(), "a list");
  std::vector<JsonView> all;
  for (const nlohmann::json& item : *value_)
    all.emplace_back(item, fmt::format("{}[{}]", path_, all.size()));
  return all;
}

std::string JsonView::string() const {
  expect(value_->is_string(), "a string");
  return value_->get<std::string>();
}

bool JsonView::boolean() const {
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

double JsonView::number() const {
  expect(value_->is_number(), "a number");
  return value_->get<double>();
}

s128 JsonView::integer(s128 least, s128 most) const {
  std::optional<s128> value;
  if (value_->is_number_unsigned()) {
    value = value_->get<u64>();
  } else if (value_->is_number_integer()) {
    value = value_->get<s64>();
  } else if (value_->is_number() && std::abs(number()) < 0x1p53 &&
             number() == std::trunc(number())) {
    value = static_cast<s64>(number());
  }
  expect(value && *value >= least && *value <= most,
         fmt::format("a whole number from {} to {}", least, most));
  return value.value_or(0);
}

}  // namespace tcsim::io
