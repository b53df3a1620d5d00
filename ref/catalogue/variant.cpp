#include "ref/catalogue/variant.h"

#include <array>
#include <charconv>

namespace tcsim::ref {
namespace {

// Each list is in the order of its enumeration.
constexpr std::array<std::string_view, 4> kUnits{"mma", "wmma", "wgmma", "tcgen05"};
constexpr std::array<std::string_view, 3> kSparsities{"", "sp", "sp::ordered_metadata"};
constexpr std::array<std::string_view, 2> kMajors{"row", "col"};
constexpr std::array<std::string_view, 3> kBitOperations{"", "and", "xor"};
constexpr std::array<std::string_view, 4> kRoundings{"rn", "rz", "rm", "rp"};
constexpr std::array<std::string_view, 9> kKinds{"",
                                                 "kind::f16",
                                                 "kind::tf32",
                                                 "kind::i8",
                                                 "kind::ti16",
                                                 "kind::f8f6f4",
                                                 "kind::mxf8f6f4",
                                                 "kind::mxf4",
                                                 "kind::mxf4nvf4"};

template <class Enum, std::size_t Size>
std::optional<Enum> find(const std::array<std::string_view, Size>& names, std::string_view word) {
  const auto found = std::find(names.begin(), names.end(), word);
  if (word.empty() || found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

/// The modifier for `value` with its leading dot, or "" if the value has no name.
template <class Enum, std::size_t Size>
std::string dotted(const std::array<std::string_view, Size>& names, Enum value) {
  const std::string_view word = names.at(static_cast<std::size_t>(value));
  return word.empty() ? "" : fmt::format(".{}", word);
}

/// The stored K to which the N of .scale_vec::NX refers. Longer forms have more scales.
int basic_stored_k(const Variant& variant) { return variant.is_fp4_kind() ? 64 : 32; }

/// Parses a spelling whose modifiers may come in any order. Types and layouts are collected first,
/// and assigned to operands by position at the end.
class SpellingReader {
 public:
  Variant read(std::string_view text) {
    const std::vector<std::string_view> words = split(text, '.');
    const auto unit = find<Unit>(kUnits, words[0]);
    if (!unit) bad_input("it must begin with mma, wmma.mma, wgmma or tcgen05.mma");
    variant_.unit = *unit;
    for (std::size_t i = 1; i < words.size(); ++i) take(words[i]);
    if (!contains(seen_, "shape")) bad_input("it needs a shape such as .m16n8k16");
    if (contains(seen_, "popc") != contains(seen_, "bit operation")) {
      bad_input(".popc goes with .and or .xor");
    }
    assign_majors();
    assign_scaling();
    assign_types();
    return variant_;
  }

 private:
  void once(std::string_view what) {
    if (contains(seen_, what)) bad_input("it has more than one {}", what);
    seen_.push_back(what);
  }

  template <class Value, class Field>
  bool set(const std::optional<Value>& value, Field& field, std::string_view what) {
    if (!value) return false;
    once(what);
    field = *value;
    return true;
  }

  bool is_filler(std::string_view word) const {
    if (one_of(word, {"popc", "block_scale"})) return true;
    if (variant_.unit == Unit::tcgen05) return word == "mma";
    return one_of(word, {"sync", "aligned"}) || (variant_.unit == Unit::wmma && word == "mma") ||
           (variant_.unit == Unit::wgmma && word == "mma_async");
  }

  void take(std::string_view word) {
    if (set(parse_shape(word), variant_.shape, "shape") ||
        set(find<Sparsity>(kSparsities, word), variant_.sparsity, "sparsity") ||
        set(find<Kind>(kKinds, word), variant_.kind, "kind") ||
        set(find<Rounding>(kRoundings, word), variant_.rounding, "rounding") ||
        set(find<BitOperation>(kBitOperations, word), variant_.bit_operation, "bit operation")) {
      return;
    }
    const bool tcgen05 = variant_.unit == Unit::tcgen05;
    if (const auto format = find_format(word)) {
      types_.push_back(*format);
    } else if (const auto major = parse_major(word)) {
      majors_.push_back(*major);
    } else if (is_filler(word)) {
      once(word);
    } else if (word == "satfinite") {
      once(word);
      variant_.satfinite = true;
    } else if (one_of(word, {"scale_vec::1X", "scale_vec::2X", "scale_vec::4X"})) {
      once("scale size");
      variant_.scaling.count = word[word.size() - 2] - '0';
    } else if (tcgen05 && one_of(word, {"block16", "block32"})) {
      once("scale size");
      scale_block_ = word == "block16" ? 16 : 32;
    } else if (tcgen05 && one_of(word, {"cta_group::1", "cta_group::2"})) {
      once("cta_group");
      variant_.cta_group = word.back() - '0';
    } else if (tcgen05 && word == "ws") {
      once(word);
      variant_.weight_stationary = true;
    } else if (tcgen05 && word == "decompress::lut::b") {
      once(word);
      variant_.looks_up_b = true;
    } else {
      bad_input("unknown modifier '.{}'", word);
    }
  }

  void assign_majors() {
    if (majors_.empty()) return;
    if (majors_.size() != 2) bad_input("it needs two layouts, such as .row.col, or none");
    variant_.a_major = majors_[0];
    variant_.b_major = majors_[1];
  }

  void assign_scaling() {
    const bool scaled = one_of(variant_.kind, {Kind::mxf8f6f4, Kind::mxf4, Kind::mxf4nvf4});
    if (scaled != contains(seen_, "block_scale") || (!scaled && contains(seen_, "scale size"))) {
      bad_input(".block_scale goes with .kind::mxf8f6f4, .kind::mxf4 and .kind::mxf4nvf4");
    }
    if (!scaled) return;
    if (!contains(seen_, "scale size")) {
      if (variant_.kind == Kind::mxf4nvf4) bad_input("it needs .scale_vec::2X or .scale_vec::4X");
      scale_block_ = 32;
    }
    if (variant_.unit == Unit::tcgen05 && scale_block_ == 0)
      scale_block_ = basic_stored_k(variant_) / variant_.scaling.count;
    if (scale_block_ != 0) variant_.scaling.count = std::max(1, variant_.stored_k() / scale_block_);
    const auto type = std::find_if(types_.begin(), types_.end(), [](Format format) {
      return one_of(format, {Format::ue8m0, Format::ue4m3, Format::ue5m3});
    });
    if (type == types_.end()) bad_input("it needs the scales' type, .ue8m0, .ue4m3 or .ue5m3");
    variant_.scaling.format = *type;
    types_.erase(type);
  }

  void assign_types() {
    if (variant_.unit == Unit::wmma && types_.size() == 2) {
      types_.insert(types_.begin() + 1, {Format::f16, Format::f16});
    }
    if (!variant_.is_warp_level() && types_.size() == 3) types_.push_back(types_[0]);
    if (types_.size() != 4) {
      bad_input("it needs the types of D, A{}", variant_.is_warp_level() ? ", B and C" : " and B");
    }
    variant_.d = types_[0];
    variant_.a = types_[1];
    variant_.b = types_[2];
    variant_.c = types_[3];
  }

  Variant variant_;
  std::vector<std::string_view> seen_;
  std::vector<Format> types_;
  std::vector<Major> majors_;
  int scale_block_ = 0;
};

std::string scale_modifiers(const Variant& variant) {
  const int count = variant.scaling.count;
  if (count == 0) return "";
  if (variant.unit == Unit::tcgen05 && variant.stored_k() != basic_stored_k(variant))
    return fmt::format(".block_scale.block{}", variant.stored_k() / count);
  return fmt::format(".block_scale.scale_vec::{}X", count);
}

}  // namespace

std::optional<Shape> parse_shape(std::string_view text) {
  Shape shape;
  for (auto [letter, size] : {std::pair('m', &shape.m), {'n', &shape.n}, {'k', &shape.k}}) {
    if (!text.starts_with(letter)) return std::nullopt;
    const auto [rest, error] = std::from_chars(text.data() + 1, text.data() + text.size(), *size);
    if (error != std::errc{} || *size <= 0) return std::nullopt;
    text.remove_prefix(rest - text.data());
  }
  return text.empty() ? std::optional(shape) : std::nullopt;
}

std::string to_string(Shape shape) { return fmt::format("m{}n{}k{}", shape.m, shape.n, shape.k); }

std::string_view name(Major major) { return kMajors.at(static_cast<std::size_t>(major)); }

std::optional<Major> parse_major(std::string_view text) { return find<Major>(kMajors, text); }

Kind parse_kind(std::string_view text) { return find<Kind>(kKinds, text).value_or(Kind::none); }

Variant parse_variant(std::string_view text) { return SpellingReader().read(text); }

std::string spelling(const Variant& v) {
  const std::string shape = to_string(v.shape);
  const std::string sparsity = dotted(kSparsities, v.sparsity);
  const std::string majors = dotted(kMajors, v.a_major) + dotted(kMajors, v.b_major);
  const std::string kind = dotted(kKinds, v.kind) + scale_modifiers(v);
  const std::string_view satfinite = v.satfinite ? ".satfinite" : "";
  const std::string rounding = v.rounding ? dotted(kRoundings, *v.rounding) : "";
  const std::string popc = v.bit_operation == BitOperation::none
                               ? ""
                               : dotted(kBitOperations, v.bit_operation) + ".popc";
  const std::string dab = fmt::format("{}.{}.{}", name(v.d), name(v.a), name(v.b));
  const std::string scale = v.scaling.count == 0 ? "" : fmt::format(".{}", name(v.scaling.format));
  switch (v.unit) {
    case Unit::mma:
      return fmt::format("mma{}.sync.aligned.{}{}{}{}.{}.{}{}{}{}", sparsity, shape, majors, kind,
                         satfinite, dab, name(v.c), scale, popc, rounding);
    case Unit::wmma:
      return fmt::format("wmma.mma{}.sync.aligned{}.{}{}.{}.{}{}", popc, majors, shape, rounding,
                         v.a == Format::f16 ? name(v.d) : dab, name(v.c), satfinite);
    case Unit::wgmma:
      return fmt::format("wgmma.mma_async{}.sync.aligned.{}{}.{}{}", sparsity, shape, satfinite,
                         dab, popc);
    case Unit::tcgen05:
      break;
  }
  return fmt::format("tcgen05.mma{}{}.cta_group::{}{}{}.{}{}.{}{}",
                     v.weight_stationary ? ".ws" : "", sparsity, v.cta_group, kind,
                     v.looks_up_b ? ".decompress::lut::b" : "", shape, satfinite, dab, scale);
}

}  // namespace tcsim::ref
