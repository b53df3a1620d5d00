// The table of each chip's arithmetic, and the evidence for it.
#include "ref/arithmetic/arithmetic.h"

#include <array>

namespace tcsim::ref {
namespace {

/// The classes of input that have their own rows in kRows.
enum class Inputs { quadpair, half, tf32, tf32_wmma, fp8, narrow_async, fp4_scaled, f64, integer };

Inputs classify(const Variant& v) {
  if (v.is_quadpair()) return Inputs::quadpair;
  if (v.is_fp4_kind()) return Inputs::fp4_scaled;
  if (!info(v.a).is_float()) return Inputs::integer;
  if (v.a == Format::f64) return Inputs::f64;
  if (v.a == Format::tf32) return v.unit == Unit::wmma ? Inputs::tf32_wmma : Inputs::tf32;
  if (info(v.a).bits == 16) return Inputs::half;
  return v.is_warp_level() ? Inputs::fp8 : Inputs::narrow_async;
}

struct Row {
  Arch first;
  Arch last;
  Inputs inputs;
  Method method;
  int length = 0;
  int width = 0;
  int f32_floor = 0;
  int f16_floor = 0;
  int f32_bits = 23;
};

constexpr int kNoFloor = -300;  // Below every product's exponent.
constexpr int kAllOfK = 1 << 20;

using enum Arch;
using enum Inputs;
// clang-format off
constexpr std::array<Row, 18> kRows{{
    // chips           inputs           method                L       F   floors          f32 bits
    {sm_70,   sm_75,   quadpair,        Method::fused,        4,      23, kNoFloor, -19},
    {sm_80,   sm_121a, quadpair,        Method::f32_chain},
    {sm_70,   sm_70,   half,            Method::fused,        4,      23, kNoFloor, -19},
    {sm_75,   sm_75,   half,            Method::fused,        8,      24, kNoFloor, -20},
    {sm_80,   sm_89,   half,            Method::fused,        8,      24, -132,     -20},
    {sm_90a,  sm_121a, half,            Method::fused,        16,     25, -133,     -21},
    {sm_80,   sm_89,   tf32,            Method::fused,        4,      24, -132},
    {sm_90a,  sm_121a, tf32,            Method::fused,        8,      25, -133},
    // ptxas splits a tf32 wmma.mma into two m16n8k4 instructions, so its blocks have 4 products.
    {sm_80,   sm_89,   tf32_wmma,       Method::fused,        4,      24, -132},
    {sm_90a,  sm_121a, tf32_wmma,       Method::fused,        4,      25, -133},
    {sm_89,   sm_89,   fp8,             Method::fused,        16,     13, -132,     -20,  13},
    {sm_90a,  sm_110a, fp8,             Method::widened,      16,     25, -133,     -21},
    {sm_120a, sm_121a, fp8,             Method::fused,        32,     25, -133,     -21},
    {sm_90a,  sm_90a,  narrow_async,    Method::fused,        32,     13, -133,     -21,  13},
    {sm_100a, sm_110a, narrow_async,    Method::fused,        32,     25, -133,     -21},
    {sm_100a, sm_121a, fp4_scaled,      Method::fused_groups, kAllOfK, 35, -139},
    {sm_80,   sm_121a, f64,             Method::f64_chain},
    {sm_70,   sm_121a, Inputs::integer, Method::integer},
}};
// clang-format on

/// A published measurement of dense forms on one chip. Khattak and Mikaitis measured 16-bit inputs
/// and tf32 through wmma.
struct Publication {
  Arch arch;
  Unit unit;
  std::vector<Inputs> inputs;
  std::string_view source;
};

const Publication* find_publication(const Variant& variant, Arch arch) {
  constexpr std::string_view kKhattak = "north-numerical-computing/MATLAB-tensor-core";
  constexpr std::string_view kMirror = "PabloSoage/tensor-mirror";
  static const std::vector<Publication> publications{
      {sm_70, Unit::mma, {quadpair}, kMirror},
      {sm_70, Unit::wmma, {half}, kKhattak},
      {sm_75, Unit::mma, {half}, kMirror},
      {sm_80, Unit::mma, {quadpair, half, tf32}, kMirror},
      {sm_80, Unit::wmma, {half, tf32_wmma}, kKhattak},
      {sm_89, Unit::mma, {half, tf32, fp8}, kKhattak},
      {sm_89, Unit::wmma, {half, tf32_wmma}, kKhattak},

      {sm_100a, Unit::mma, {half, tf32, fp8}, kKhattak},
      {sm_100a, Unit::wmma, {half, tf32_wmma}, kKhattak},
      {sm_100a, Unit::tcgen05, {half, tf32, narrow_async, fp4_scaled}, "sf-tensor/tcgen05"},
      {sm_120a, Unit::mma, {half, tf32, fp8, fp4_scaled}, kMirror},
  };
  const bool is_from_ptx_9_1 = variant.unit == Unit::mma && variant.scaling.count == 4 &&
                               variant.scaling.format == Format::ue8m0;
  if (variant.is_sparse() || variant.shape.k == 96 || is_from_ptx_9_1) return nullptr;
  for (const Publication& publication : publications) {
    if (publication.arch == arch && publication.unit == variant.unit &&
        contains(publication.inputs, classify(variant))) {
      return &publication;
    }
  }
  return nullptr;
}

}  // namespace

Arithmetic arithmetic_of(const Variant& variant, Arch arch) {
  const Inputs inputs = classify(variant);
  const auto* row = std::find_if(kRows.begin(), kRows.end(), [&](const Row& candidate) {
    return candidate.inputs == inputs && candidate.first <= arch && arch <= candidate.last;
  });
  if (row == kRows.end()) bad_input("{} has no {}", name(arch), spelling(variant));

  Arithmetic arithmetic{.method = row->method,
                        .a = variant.a,
                        .b = variant.b,
                        .c = variant.c,
                        .d = variant.d,
                        .k = variant.stored_k(),
                        .block = {},
                        .scaling = variant.scaling,
                        .rounding = variant.rounding.value_or(Rounding::nearest_even),
                        .satfinite = variant.satfinite,
                        .bit_operation = variant.bit_operation};
  const int length =
      std::min(row->length, row->method == Method::widened ? arithmetic.k / 2 : arithmetic.k);
  arithmetic.block =
      arithmetic.accumulator() == Format::f16
          ? Block{length, row->width, row->f16_floor, 10, Rounding::nearest_even}
          : Block{length, row->width, row->f32_floor, row->f32_bits, Rounding::toward_zero};
  return arithmetic;
}

Evidence evidence_of(const Variant& variant, Arch arch) {
  if (arch == sm_90a) return {spelling(variant), EvidenceLevel::silicon, "traces/"};
  if (const Publication* publication = find_publication(variant, arch)) {
    return {spelling(variant), EvidenceLevel::published, std::string(publication->source)};
  }
  return {spelling(variant), EvidenceLevel::inferred,
          arch == sm_107a ? "the PTX ISA, CUTLASS and the B200's arithmetic"
                          : "the PTX ISA and related chips"};
}

}  // namespace tcsim::ref
