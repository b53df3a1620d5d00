#include "ref/catalogue/catalogue.h"

#include <fmt/format.h>

namespace tcsim::ref {
namespace {

using Shapes = std::vector<Shape>;
using Formats = std::vector<Format>;
using Accumulators = std::vector<std::pair<Format, Format>>;  // D and C

/// A row of the catalogue. Every combination of one entry from each list is a legal instruction.
struct Family {
  Unit unit;
  Availability targets;
  Shapes shapes;
  Formats inputs;  ///< A and B, chosen independently.
  Accumulators accumulators;
  std::vector<Sparsity> sparsities{Sparsity::dense};
  Kind kind = Kind::none;
  std::vector<Scaling> scalings{Scaling{}};
  BitOperation bit_operation = BitOperation::none;
  bool any_major = false;
  int cta_group = 1;
  bool weight_stationary = false;
  bool looks_up_b = false;
  bool unpaired_fp4 = false;

  /// The types of B. A lookup table holds only e4m3.
  const Formats& b_inputs() const {
    static const Formats in_tables{Format::e4m3};
    return looks_up_b ? in_tables : inputs;
  }
  std::vector<bool> satfinites() const {
    const bool integer = one_of(inputs[0], {Format::s8, Format::s4, Format::u8, Format::u4});
    return integer ? std::vector{false, true} : std::vector{false};
  }
  std::vector<std::optional<Rounding>> roundings() const {
    if (inputs[0] != Format::f64) return {std::nullopt};
    return {std::nullopt, Rounding::nearest_even, Rounding::toward_zero, Rounding::down,
            Rounding::up};
  }
  std::vector<std::pair<Major, Major>> majors() const {
    using enum Major;
    if (!any_major) return {{row, col}};
    return {{row, col}, {row, row}, {col, col}, {col, row}};
  }

  // Builders for the tables below: each returns the family with one property changed.
  Family with(std::vector<Sparsity> list) && { return sparsities = std::move(list), *this; }
  Family with(BitOperation operation) && { return bit_operation = operation, *this; }
  Family with(Kind which, std::vector<Scaling> list = {Scaling{}}) && {
    return kind = which, scalings = std::move(list), *this;
  }
  Family in_any_major() && { return any_major = true, *this; }
};

/// Lists of formats and scalings that several rows of the catalogue share.
struct CommonLists {
  using enum Format;
  Formats fp8{e4m3, e5m2};
  Formats f8f6f4{e4m3, e5m2, e3m2, e2m3, e2m1};
  Formats int8{s8, u8};
  Formats int4{s4, u4};
  Accumulators to_f32{{f32, f32}};
  Accumulators to_f16_f32{{f16, f16}, {f32, f32}};
  Accumulators to_f64{{f64, f64}};
  Accumulators to_s32{{s32, s32}};
  std::vector<Scaling> mx_by_1{{ue8m0, 1}};
  std::vector<Scaling> mx_by_2{{ue8m0, 2}};
  std::vector<Scaling> mx_or_nv{{ue8m0, 2}, {ue8m0, 4}, {ue4m3, 4}};
  /// The scalings that Rubin adds to mx_or_nv.
  std::vector<Scaling> rubin_nv{{ue4m3, 2}, {ue5m3, 2}, {ue5m3, 4}};
};

Shapes m16n8(std::initializer_list<int> ks) {
  Shapes shapes;
  for (const int k : ks) shapes.push_back({16, 8, k});
  return shapes;
}

/// The shapes with N from `step` to 256. Above N = 32, integer forms need a multiple of 16.
Shapes every_n(std::initializer_list<int> ms, int step, int k, bool integer) {
  Shapes shapes;
  for (const int m : ms) {
    for (int n = step; n <= 256; n += step) {
      if (!integer || n <= 32 || n % 16 == 0) shapes.push_back({m, n, k});
    }
  }
  return shapes;
}

// clang-format off
std::vector<Family> mma_families(const CommonLists& v) {
  using enum Format;
  using enum BitOperation;
  using F = Family;
  constexpr Unit mma = Unit::mma;
  const std::vector both{Sparsity::sparse, Sparsity::ordered};
  const std::vector ordered{Sparsity::ordered};
  const Availability sm120a{120, 121, "a"};
  return {
      F{mma, {70}, {{8, 8, 4}},       {f16},  {{f16, f16}, {f32, f16}, {f32, f32}}}.in_any_major(),
      F{mma, {75}, m16n8({8}),        {f16},  v.to_f16_f32},
      F{mma, {80}, m16n8({16}),       {f16},  v.to_f16_f32},
      F{mma, {80}, m16n8({8, 16}),    {bf16}, v.to_f32},
      F{mma, {80}, m16n8({4, 8}),     {tf32}, v.to_f32},
      F{mma, {89}, m16n8({16, 32}),   v.fp8,  v.to_f16_f32},
      F{mma, {80}, {{8, 8, 4}},       {f64},  v.to_f64},
      F{mma, {90}, m16n8({4, 8, 16}), {f64},  v.to_f64},
      F{mma, {75}, {{8, 8, 16}},      v.int8, v.to_s32},
      F{mma, {80}, m16n8({16, 32}),   v.int8, v.to_s32},
      F{mma, {75}, {{8, 8, 32}},      v.int4, v.to_s32},
      F{mma, {80}, m16n8({32, 64}),   v.int4, v.to_s32},
      F{mma, {75}, {{8, 8, 128}},     {b1},   v.to_s32}.with(bit_xor),
      F{mma, {80}, {{8, 8, 128}},     {b1},   v.to_s32}.with(bit_and),
      F{mma, {80}, m16n8({128, 256}), {b1},   v.to_s32}.with(bit_xor),
      F{mma, {80}, m16n8({128, 256}), {b1},   v.to_s32}.with(bit_and),

      F{mma, {80}, m16n8({16, 32}),   {f16},  v.to_f16_f32}.with(both),
      F{mma, {80}, m16n8({16, 32}),   {bf16}, v.to_f32}.with(both),
      F{mma, {80}, m16n8({8, 16}),    {tf32}, v.to_f32}.with(both),
      F{mma, {89}, m16n8({64}),       v.fp8,  v.to_f32}.with(both),
      F{mma, {80}, m16n8({32, 64}),   v.int8, v.to_s32}.with(both),
      F{mma, {80}, m16n8({64, 128}),  v.int4, v.to_s32}.with(both),

      F{mma, kBlackwell,         m16n8({16, 32}), v.fp8, v.to_f16_f32}.with(Kind::f8f6f4),
      F{mma, kBlackwell,         m16n8({64}),  v.fp8,    v.to_f32}.with(Kind::f8f6f4).with(ordered),
      F{mma, kConsumerBlackwell, m16n8({64}),  v.fp8,    {{f16, f16}}}.with(ordered),
      F{mma, kConsumerBlackwell, m16n8({32}),  v.f8f6f4, v.to_f16_f32}.with(Kind::f8f6f4),
      F{mma, kConsumerBlackwell, m16n8({64}),  v.f8f6f4, v.to_f16_f32}.with(Kind::f8f6f4).with(ordered),
      F{mma, kConsumerBlackwell, m16n8({32}),  v.f8f6f4, v.to_f32}.with(Kind::mxf8f6f4, v.mx_by_1),
      F{mma, kConsumerBlackwell, m16n8({64}),  v.f8f6f4, v.to_f32}.with(Kind::mxf8f6f4, v.mx_by_1).with(ordered),
      F{mma, kConsumerBlackwell, m16n8({64}),  {e2m1},   v.to_f32}.with(Kind::mxf4, v.mx_by_2),
      F{mma, kConsumerBlackwell, m16n8({64}),  {e2m1},   v.to_f32}.with(Kind::mxf4nvf4, v.mx_or_nv),
      F{mma, sm120a,             m16n8({128}), {e2m1},   v.to_f32}.with(Kind::mxf4, v.mx_by_2).with(ordered),
      F{mma, sm120a,             m16n8({128}), {e2m1},   v.to_f32}.with(Kind::mxf4nvf4, v.mx_or_nv).with(ordered),
  };
}

std::vector<Family> wmma_families(const CommonLists& v) {
  using enum Format;
  using F = Family;
  constexpr Unit wmma = Unit::wmma;
  const Shapes k16{{16, 16, 16}, {32, 8, 16}, {8, 32, 16}};
  return {
      F{wmma, {70}, k16,           {f16},  {{f16, f16}, {f32, f16}, {f16, f32}, {f32, f32}}}.in_any_major(),
      F{wmma, {80}, k16,           {bf16}, v.to_f32}.in_any_major(),
      F{wmma, {80}, {{16, 16, 8}}, {tf32}, v.to_f32}.in_any_major(),
      F{wmma, {80}, {{8, 8, 4}},   {f64},  v.to_f64}.in_any_major(),
      F{wmma, {72}, k16,           {s8},   v.to_s32}.in_any_major(),
      F{wmma, {72}, k16,           {u8},   v.to_s32}.in_any_major(),
      F{wmma, {75}, {{8, 8, 32}},  {s4},   v.to_s32},
      F{wmma, {75}, {{8, 8, 32}},  {u4},   v.to_s32},
      F{wmma, {75}, {{8, 8, 128}}, {b1},   v.to_s32}.with(BitOperation::bit_xor),
      F{wmma, {80}, {{8, 8, 128}}, {b1},   v.to_s32}.with(BitOperation::bit_and),
  };
}
// clang-format on

/// One combination of types for wgmma or tcgen05.mma. Its shapes follow from K and the sparsity.
struct AsyncTypes {
  Kind kind;
  int k;
  Formats inputs;
  Accumulators accumulators;
  std::vector<Scaling> scalings{Scaling{}};
  Availability targets = kDatacenterBlackwell;  ///< For tcgen05.mma.
};

std::vector<Family> wgmma_families(const CommonLists& v) {
  using enum Format;
  std::vector<Family> families{
      Family{Unit::wgmma, kHopperOnly, every_n({64}, 8, 256, true), {b1}, v.to_s32}.with(
          BitOperation::bit_and)};
  for (const AsyncTypes& types : {AsyncTypes{Kind::none, 16, {f16}, v.to_f16_f32},
                                  {Kind::none, 16, {bf16}, v.to_f32},
                                  {Kind::none, 8, {tf32}, v.to_f32},
                                  {Kind::none, 32, v.fp8, v.to_f16_f32},
                                  {Kind::none, 32, v.int8, v.to_s32}}) {
    for (const Sparsity sparsity : {Sparsity::dense, Sparsity::sparse}) {
      const int k = sparsity == Sparsity::dense ? types.k : 2 * types.k;
      families.push_back({Unit::wgmma,
                          kHopperOnly,
                          every_n({64}, 8, k, types.inputs == v.int8),
                          types.inputs,
                          types.accumulators,
                          {sparsity}});
    }
  }
  return families;
}

/// The families of one combination of types at its basic K: on one CTA, on a pair, and with .ws.
std::vector<Family> basic_tcgen05_families(const AsyncTypes& types, Sparsity sparsity) {
  const bool dense = sparsity == Sparsity::dense;
  const bool integer = !info(types.inputs[0]).is_float();
  const bool scaled = types.scalings[0].count != 0;
  const int k = dense ? types.k : 2 * types.k;
  Family single{Unit::tcgen05,      types.targets, {},         types.inputs,
                types.accumulators, {sparsity},    types.kind, types.scalings};
  Family pair = single;
  Family stationary = single;

  single.shapes =
      scaled ? every_n({128}, 8, k, false) : every_n({64, 128}, 8, k, types.kind == Kind::i8);
  if (types.kind == Kind::ti16)
    std::erase_if(single.shapes, [](Shape shape) { return shape.m == 128 && shape.n % 16 != 0; });

  pair.cta_group = 2;
  pair.shapes = scaled && !dense ? every_n({256}, 16, k, false)
                                 : every_n({128, 256}, integer ? 32 : 16, k, false);
  if (scaled) return {single, pair};

  stationary.weight_stationary = true;
  stationary.shapes = every_n({32, 64, 128}, 64, k, false);
  std::erase_if(stationary.shapes,
                [&](Shape shape) { return shape.n == 192 || (!dense && shape.n == 256); });
  return {single, pair, stationary};
}

/// A basic family with K, and so the number of scales, raised to `halves` / 2 times as many. Except
/// with .ws, the longer forms have 128 rows in each CTA. The ISA lists some of them only for pairs,
/// but CUTLASS uses them on one CTA too.
Family lengthened(Family family, int halves, Availability targets) {
  family.targets = targets;
  if (!family.weight_stationary)
    std::erase_if(family.shapes, [&](Shape shape) { return shape.m != 128 * family.cta_group; });
  for (Shape& shape : family.shapes) shape.k = shape.k * halves / 2;
  for (Scaling& scaling : family.scalings) scaling.count = scaling.count * halves / 2;
  return family;
}

/// Adds a basic family of kind::f8f6f4 or mxf8f6f4, and Rubin's forms of twice its K.
void add_narrow_families(const Family& basic, const CommonLists& v, std::vector<Family>& families) {
  families.push_back(basic);
  Family doubled = lengthened(basic, 4, kRubin);
  if (basic.kind == Kind::f8f6f4) doubled.inputs = v.fp8;
  families.push_back(doubled);
  doubled.looks_up_b = true;
  if (basic.sparsities[0] == Sparsity::dense && !basic.weight_stationary)
    families.push_back(doubled);
}

/// Adds a basic family of kind::mxf4 or mxf4nvf4, and its longer forms.
void add_fp4_families(Family basic, std::vector<Family>& families) {
  const bool on_blackwell = basic.targets.includes({100, 'a'});
  if (basic.sparsities[0] != Sparsity::dense) {
    basic.targets = {100, 110, "af", {107}};
    if (on_blackwell) families.push_back(basic);
    basic.targets = kRubin;
    basic.unpaired_fp4 = true;
    families.insert(families.end(), {basic, lengthened(basic, 3, kRubin)});
    return;
  }
  families.push_back(basic);
  if (on_blackwell) {
    families.push_back(lengthened(basic, 3, kRowsOf96));
    std::erase_if(families.back().shapes, [](Shape shape) { return shape.n % 16 != 0; });
  }
  families.insert(families.end(), {lengthened(basic, 3, kRubinOnly), lengthened(basic, 4, kRubin)});
}

std::vector<Family> tcgen05_families(const CommonLists& v) {
  using enum Format;
  const std::vector unscaled{Scaling{}};
  std::vector<Family> families;
  for (const AsyncTypes& types : {AsyncTypes{Kind::f16, 16, {f16}, v.to_f16_f32},
                                  {Kind::f16, 16, {bf16}, v.to_f32},
                                  {Kind::tf32, 8, {tf32}, v.to_f32},
                                  {Kind::i8, 32, v.int8, v.to_s32, unscaled, kIntegerTcgen05},
                                  {Kind::ti16, 16, {s1z4m11}, v.to_s32, unscaled, kRubin},
                                  {Kind::f8f6f4, 32, v.f8f6f4, v.to_f16_f32},
                                  {Kind::mxf8f6f4, 32, v.f8f6f4, v.to_f32, v.mx_by_1},
                                  {Kind::mxf4, 64, {e2m1}, v.to_f32, v.mx_by_2},
                                  {Kind::mxf4nvf4, 64, {e2m1}, v.to_f32, v.mx_or_nv},
                                  {Kind::mxf4nvf4, 64, {e2m1}, v.to_f32, v.rubin_nv, kRubin}}) {
    for (const Sparsity sparsity : {Sparsity::dense, Sparsity::sparse}) {
      for (const Family& basic : basic_tcgen05_families(types, sparsity)) {
        if (one_of(types.kind, {Kind::f8f6f4, Kind::mxf8f6f4})) {
          add_narrow_families(basic, v, families);
        } else if (one_of(types.kind, {Kind::mxf4, Kind::mxf4nvf4})) {
          add_fp4_families(basic, families);
        } else {
          families.push_back(basic);
        }
      }
    }
  }
  return families;
}

const std::vector<Family>& families(Unit unit) {
  static const CommonLists lists;
  static const std::array all{mma_families(lists), wmma_families(lists), wgmma_families(lists),
                              tcgen05_families(lists)};
  return all.at(static_cast<std::size_t>(unit));
}

bool has_types(const Family& family, const Variant& v) {
  return contains(family.inputs, v.a) && contains(family.b_inputs(), v.b) &&
         contains(family.accumulators, std::pair(v.d, v.c));
}

bool has_modifiers(const Family& family, const Variant& v) {
  return contains(family.sparsities, v.sparsity) && family.kind == v.kind &&
         contains(family.scalings, v.scaling) && family.bit_operation == v.bit_operation &&
         family.cta_group == v.cta_group && family.weight_stationary == v.weight_stationary &&
         family.looks_up_b == v.looks_up_b && family.unpaired_fp4 == v.unpaired_fp4 &&
         contains(family.majors(), std::pair(v.a_major, v.b_major)) &&
         contains(family.satfinites(), v.satfinite) && contains(family.roundings(), v.rounding);
}

bool has(const Family& family, const Variant& v) {
  return has_types(family, v) && contains(family.shapes, v.shape) && has_modifiers(family, v);
}

/// Forms a Cartesian product: replaces each variant in `list` by one copy for each choice.
template <class Choices, class Apply>
void multiply_out(std::vector<Variant>& list, const Choices& choices, Apply apply) {
  std::vector<Variant> product;
  for (Variant variant : list) {
    for (const auto& choice : choices) {
      apply(variant, choice);
      product.push_back(variant);
    }
  }
  list = std::move(product);
}

std::vector<Variant> members(const Family& family) {
  std::vector<Variant> list(1);
  list[0].unit = family.unit;
  list[0].kind = family.kind;
  list[0].bit_operation = family.bit_operation;
  list[0].cta_group = family.cta_group;
  list[0].weight_stationary = family.weight_stationary;
  list[0].looks_up_b = family.looks_up_b;
  list[0].unpaired_fp4 = family.unpaired_fp4;
  multiply_out(list, family.sparsities, [](Variant& v, Sparsity x) { v.sparsity = x; });
  multiply_out(list, family.shapes, [](Variant& v, Shape x) { v.shape = x; });
  multiply_out(list, family.inputs, [](Variant& v, Format x) { v.a = x; });
  multiply_out(list, family.b_inputs(), [](Variant& v, Format x) { v.b = x; });
  multiply_out(list, family.accumulators, [](Variant& v, auto x) { std::tie(v.d, v.c) = x; });
  multiply_out(list, family.majors(),
               [](Variant& v, auto x) { std::tie(v.a_major, v.b_major) = x; });
  multiply_out(list, family.scalings, [](Variant& v, Scaling x) { v.scaling = x; });
  multiply_out(list, family.satfinites(), [](Variant& v, bool x) { v.satfinite = x; });
  multiply_out(list, family.roundings(), [](Variant& v, auto x) { v.rounding = x; });
  return list;
}

/// The reason that `target` lacks `variant`, based on the family that comes closest to it.
std::string why_illegal(const Variant& variant, Target target) {
  const Family* same_types = nullptr;
  std::vector<std::string> shapes;
  for (const Family& family : families(variant.unit)) {
    Variant with_pattern = variant;
    with_pattern.unpaired_fp4 = family.unpaired_fp4;
    if (has(family, with_pattern)) {
      return fmt::format("it needs {}, not {}", family.targets.describe(), to_string(target));
    }
    if (!has_types(family, variant)) continue;
    if (same_types == nullptr) same_types = &family;
    if (!has_modifiers(family, variant)) continue;
    if (variant.unit == Unit::tcgen05 && !family.targets.includes(target)) continue;
    for (const Shape shape : family.shapes) {
      if (!contains(shapes, to_string(shape))) shapes.push_back(to_string(shape));
    }
  }
  if (same_types == nullptr) {
    return fmt::format("no form has D = {}, A = {}, B = {} and C = {}", name(variant.d),
                       name(variant.a), name(variant.b), name(variant.c));
  }
  if (shapes.size() > 8) {
    shapes.erase(shapes.begin() + 5, shapes.end() - 1);
    shapes.insert(shapes.end() - 1, "...");
  }
  if (!shapes.empty()) return fmt::format("its shape must be one of {}", fmt::join(shapes, ", "));
  Variant example = members(*same_types).front();
  std::tie(example.d, example.a, example.b, example.c) =
      std::tie(variant.d, variant.a, variant.b, variant.c);
  return fmt::format("its modifiers do not go with its types; a legal form is {}",
                     spelling(example));
}

}  // namespace

bool has_unpaired_fp4(const Variant& variant, Target target) {
  return variant.unit == Unit::tcgen05 && variant.is_sparse() && variant.is_fp4_kind() &&
         kRubin.includes(target);
}

bool is_legal(const Variant& variant, Target target) {
  return std::ranges::any_of(families(variant.unit), [&](const Family& family) {
    return family.targets.includes(target) && has(family, variant);
  });
}

void check_legal(const Variant& variant, Target target) {
  if (!is_legal(variant, target)) throw InputError(why_illegal(variant, target));
}

Variant find_variant(std::string_view text, Target target) {
  return with_context([&] { return fmt::format("'{}'", text); },
                      [&] {
                        Variant variant = parse_variant(text);
                        variant.unpaired_fp4 = has_unpaired_fp4(variant, target);
                        check_legal(variant, target);
                        return variant;
                      });
}

std::vector<Variant> variants(Unit unit, Target target) {
  const std::vector<Family>& list = families(unit);
  std::vector<Variant> all;
  for (auto family = list.begin(); family != list.end(); ++family) {
    if (!family->targets.includes(target)) continue;
    for (const Variant& variant : members(*family)) {
      const bool listed = std::any_of(list.begin(), family, [&](const Family& earlier) {
        return earlier.targets.includes(target) && has(earlier, variant);
      });
      if (!listed) all.push_back(variant);
    }
  }
  return all;
}

}  // namespace tcsim::ref
