#include "ref/mma/tmem.h"

namespace tcsim::ref {
namespace {

constexpr std::array<TmemCopyShape, 6> kCopyShapes{{
    {"128x256b", "", 128, 32, [](int lane) { return lane; }},
    {"128x128b", "", 128, 16, [](int lane) { return lane; }},
    {"4x256b", "", 4, 32, [](int lane) { return lane % 32 == 0 ? lane / 32 : -1; }},
    {"64x128b", "warpx2::02_13", 64, 16, [](int lane) { return lane % 64; }},
    {"64x128b", "warpx2::01_23", 64, 16, [](int lane) { return lane / 64 * 32 + lane % 32; }},
    {"32x128b", "warpx4", 32, 16, [](int lane) { return lane % 32; }},
}};

/// The ISA's data path layouts, written as fragments: a thread is a TMEM lane, and a cell is (row
/// of D, part of N).
const InverseFragment& data_path_lanes(int rows, bool half) {
  const auto layout = [](Cell lane_16, Cell lane_32, Cell lane_64) {
    return InverseFragment(
        {32, {down(1), down(2), down(4), down(8), lane_16}, {}, {lane_32, lane_64}});
  };
  static const std::array layouts{
      layout(down(16), down(32), down(64)),  // A and D
      layout(down(16), down(32), right(1)),  // B and E
      layout({}, down(16), down(32)),        // C and F
      layout(down(16), right(1), right(2)),  // G
  };
  return layouts.at(rows == 128 ? 0 : half ? 2 : rows == 64 ? 1 : 3);
}

}  // namespace

Fragment tmem_fragment(std::string_view shape, int repeats, bool packed, int split) {
  const auto words = [packed](int count) { return right(packed ? 2 * count : count); };
  Fragment f{packed ? 16 : 32, {down(1), down(2), down(4), down(8), down(16)}, {}};
  int width = 1;
  if (shape == "16x32bx2") {
    f.lane_steps[4] = right(split);
  } else if (shape == "16x64b") {
    f.lane_steps = {down(8), words(1), down(1), down(2), down(4)};
    width = 2;
  } else if (shape == "16x128b") {
    f.lane_steps = {words(1), words(2), down(1), down(2), down(4)};
    f.value_steps = {down(8)};
    width = 4;
  } else if (shape == "16x256b") {
    f.lane_steps = {words(2), words(4), down(1), down(2), down(4)};
    f.value_steps = {words(1), down(8)};
    width = 8;
  }
  for (int step = 1; step < repeats; step *= 2) f.value_steps.push_back(words(step * width));
  if (packed) f.value_steps.insert(f.value_steps.begin(), right(1));
  return f;
}

std::span<const TmemCopyShape> tmem_copy_shapes() { return kCopyShapes; }

int slot_bits(const Variant& variant, Operand operand) {
  if (operand == Operand::b && variant.looks_up_b) return 3;
  if (one_of(variant.kind, {Kind::f8f6f4, Kind::mxf8f6f4}) && variant.stored_k() == 32) return 8;
  return info(operand == Operand::a ? variant.a : variant.b).bits;
}

DataPath::DataPath(const Variant& variant)
    : rows(variant.shape.m / variant.cta_group),
      half(rows == 64 && !variant.weight_stationary &&
           (variant.cta_group == 1 || variant.is_sparse())),
      parts(half ? 1 : kTmemLanes / rows),
      columns(variant.shape.n / parts),
      a_bits(slot_bits(variant, Operand::a)),
      a_padding(variant.a == Format::e2m1 && a_bits == 8 ? 2 : 0),
      wide_metadata(a_bits <= 8),
      lanes_(&data_path_lanes(rows, half)) {}

char DataPath::letter(int cta_group) const {
  if (cta_group == 2) return rows == 128 ? 'A' : half ? 'C' : 'B';
  return rows == 128 ? 'D' : half ? 'F' : rows == 64 ? 'E' : 'G';
}

TmemBits DataPath::metadata(int lane, int chunk, int selector) const {
  if (wide_metadata) return {{lane, chunk / 8}, chunk % 8 * 4};
  // In this fragment a cell is (the row's lane within its group of 32, chunk).
  static const InverseFragment narrow(
      {4, {down(1), down(2), down(4), right(4), down(16)}, {right(1), right(2), down(8)}});
  const auto [holder, value] = narrow[{lane % 32, chunk}];
  return {{lane / 32 * 32 + holder, selector}, 4 * value};
}

}  // namespace tcsim::ref
