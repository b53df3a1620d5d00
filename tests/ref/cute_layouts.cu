// Compares ref/'s TMEM, scale and descriptor layouts with CuTe's traits, on the host. It prints
// what differs, and then a count.
#include <cute/tensor.hpp>

#include "ref/mma/instruction_descriptor.h"
#include "ref/mma/shared_operand.h"
#include "ref/mma/tmem.h"

namespace {

using namespace cute;
namespace ref = tcsim::ref;

long compared = 0;
long wrong = 0;

void expect(bool same, std::string_view what) {
  ++compared;
  if (!same && wrong++ < 20)
    std::printf("differs: %.*s\n", static_cast<int>(what.size()), what.data());
}

/// A TMEM place as CuTe's linear offset, which counts elements of `bits` bits.
long offset_of(ref::TmemBits place, int bits) {
  return ((long{place.cell.row} << 21) + 32 * place.cell.col + place.bit) / bits;
}

template <class Operation>
void check_load(std::string_view shape, int repeats, bool packed) {
  using Traits = Copy_Traits<Operation>;
  const ref::Fragment f = ref::tmem_fragment(shape, repeats, packed, repeats * (packed ? 2 : 1));
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < f.values(); ++value) {
      expect(typename Traits::ValID{}(typename Traits::DstLayout{}(lane, value * f.element_bits)) ==
                 offset_of({f.cell(lane, value)}, 1),
             shape);
    }
  }
}

template <class Operation>
void check_copy(int index) {
  using Traits = Copy_Traits<Operation>;
  const ref::TmemCopyShape& shape = ref::tmem_copy_shapes()[index];
  for (int bit = 0; bit < size<1>(typename Traits::DstLayout{}); ++bit) {
    const int cell = typename Traits::ValID{}(typename Traits::DstLayout{}(0, bit));
    // CuTe identifies a source bit by the first TMEM place that it is copied to.
    const int first = typename Traits::ValID{}(typename Traits::SrcLayout{}(0, bit));
    if (shape.rows == 4 || shape.rows == 128) {
      expect(shape.row_of(cell >> 21) == bit % shape.rows, shape.shape);
    } else {
      const int row =
          shape.multicast.ends_with("01_23") ? bit % 32 + bit / 4096 % 2 * 32 : bit % shape.rows;
      expect(shape.row_of(cell >> 21) == row && shape.row_of(first >> 21) == row, shape.multicast);
    }
  }
}

ref::DataPath path_of(std::string_view spelling) {
  return ref::DataPath(ref::parse_variant(spelling));
}

template <class Fragment, int kRows, int kColumns>
auto layout_of() {
  return Fragment::make(Shape<Shape<Int<kRows>, Int<kColumns>>, _1, _1>{}).layout();
}

template <class Fragment, int kRows>
void check_accumulator(std::string_view spelling, char letter, int ctas) {
  const ref::DataPath path = path_of(spelling);
  expect(path.letter(ctas) == letter, spelling);
  for (int i = 0; i < kRows * 128; ++i)
    expect(layout_of<Fragment, kRows, 128>()(i) == offset_of({path.d(i % kRows, i / kRows)}, 32),
           spelling);
}

template <class Element, int kRows>
void check_a(std::string_view spelling) {
  constexpr int kBits = sizeof_bits_v<Element>;
  const ref::DataPath path = path_of(spelling);
  const auto layout =
      layout_of<UMMA::tmem_frg_1sm<Element, Element, UMMA::TmemAllocMode::NonInterleaved>, kRows,
                256 / kBits>();
  for (int i = 0; i < size(layout); ++i)
    expect(layout(i) == offset_of(path.a(path.lane(i % kRows, 0), i / kRows), kBits), spelling);
}

/// CuTe's offsets here are in units of the metadata bits for one element.
template <class Element, int kK>
void check_metadata(std::string_view spelling) {
  const ref::DataPath path = path_of(spelling);
  const int chunk = ref::SparsePattern(ref::parse_variant(spelling)).chunk;
  const auto layout = layout_of<UMMA::tmem_e_frg<Element>, 128, kK>();
  for (int i = 0; i < 128 * kK; ++i) {
    if (i / 128 % chunk == 0)
      expect(layout(i) == offset_of(path.metadata(i % 128, i / 128 / chunk, 0), 1) * chunk / 4,
             spelling);
  }
}

template <int kLines, bool kIsA, UMMA::TmemAllocMode kMode>
void check_scales(int parts) {
  const auto layout = UMMA::tmem_sf_frg<float_ue4m3_t, 16, 2, kIsA, kMode>::make(
                          Shape<Shape<Int<kLines>, Shape<_16, _4>>, _1, _1>{})
                          .layout();
  const auto atom = get<0>(layout);
  for (int line = 0; line < kLines; ++line) {
    for (int copy = 0; copy < 4 / parts; ++copy) {
      const int lane = 32 * (line / (kLines / parts) * 2 + copy);
      for (int scale = 0; scale < 4; ++scale) {
        expect(atom(line + kLines * copy, 16 * scale) ==
                   offset_of(ref::DataPath::scale(lane, line % (kLines / parts), scale, kLines), 8),
               "scales");
      }
    }
  }
}

/// CuTe writes a descriptor for a tile, and tcsim must find each element where CuTe put it.
template <UMMA::Major kMajor, class Element, class Atom>
void check_descriptor(Atom atom) {
  constexpr int kBits = sizeof_bits_v<Element>;
  constexpr int kDepth = 256 / kBits;
  const auto whole = make_tensor(make_smem_ptr(static_cast<Element*>(nullptr)),
                                 tile_to_shape(atom, Shape<_256, Int<4 * kDepth>>{}));
  const auto tile = local_tile(whole, Shape<_256, Int<kDepth>>{}, make_coord(0, 0));
  const ref::MatrixDescriptor fields =
      ref::MatrixDescriptor::from_tcgen05(UMMA::make_umma_desc<kMajor>(tile), tcsim::Arch::sm_100a);
  const ref::SharedOperand operand{fields, kMajor == UMMA::Major::MN, kBits, 0, 256, kDepth};
  operand.for_each_chunk([&](unsigned address, int line, int k) {
    expect(reinterpret_cast<std::uintptr_t>(&tile(line, k)) == address, "matrix descriptor");
  });
  expect(fields.to_tcgen05() == UMMA::make_umma_desc<kMajor>(tile), "matrix descriptor's bits");
}

template <class Element>
void check_descriptors() {
  using enum UMMA::Major;
  check_descriptor<K, Element>(UMMA::Layout_K_INTER_Atom<Element>{});
  check_descriptor<K, Element>(UMMA::Layout_K_SW32_Atom<Element>{});
  check_descriptor<K, Element>(UMMA::Layout_K_SW64_Atom<Element>{});
  check_descriptor<K, Element>(UMMA::Layout_K_SW128_Atom<Element>{});
  if constexpr (sizeof(Element) == 4) {
    check_descriptor<MN, Element>(UMMA::Layout_MN_SW128_32B_Atom<Element>{});
  } else {
    check_descriptor<MN, Element>(UMMA::Layout_MN_INTER_Atom<Element>{});
    check_descriptor<MN, Element>(UMMA::Layout_MN_SW32_Atom<Element>{});
    check_descriptor<MN, Element>(UMMA::Layout_MN_SW64_Atom<Element>{});
    check_descriptor<MN, Element>(UMMA::Layout_MN_SW128_Atom<Element>{});
  }
}

template <class Descriptor>
void check_instruction(Descriptor descriptor, std::string_view spelling, bool transpose_b = false,
                       bool negate_a = false) {
  const auto bits = static_cast<std::uint32_t>(descriptor);
  const ref::Variant variant = ref::parse_variant(spelling);
  const auto form = ref::InstructionDescriptor::decode(bits, variant, {100, 'a'});
  expect(form.variant == variant && form.transpose_b == transpose_b && form.negate_a == negate_a &&
             form.encode() == bits,
         spelling);
}

void check_instructions() {
  using enum UMMA::Major;
  using UMMA::make_instr_desc;
  using UMMA::make_instr_desc_block_scaled;
  check_instruction(make_instr_desc<half_t, half_t, half_t, 64, 24, K, MN>(),
                    "tcgen05.kind::f16.m64n24k16.f16.f16.f16", true);
  check_instruction(
      make_instr_desc<bfloat16_t, bfloat16_t, float, 256, 256, K, K, UMMA::ScaleIn::Neg>(),
      "tcgen05.cta_group::2.kind::f16.m256n256k16.f32.bf16.bf16", false, true);
  check_instruction(make_instr_desc<tfloat32_t, tfloat32_t, float, 128, 8, K, K>(),
                    "tcgen05.kind::tf32.m128n8k8.f32.tf32.tf32");
  check_instruction(make_instr_desc<int8_t, uint8_t, int32_t, 128, 48, K, K>(),
                    "tcgen05.kind::i8.m128n48k32.s32.s8.u8");
  check_instruction(make_instr_desc<float_e5m2_t, cutlass::detail::float_e3m2_unpacksmem_t, float,
                                    128, 8, K, K>(),
                    "tcgen05.kind::f8f6f4.m128n8k32.f32.e5m2.e3m2");
  check_instruction(make_instr_desc_block_scaled<cutlass::detail::float_e2m3_unpacksmem_t,
                                                 cutlass::detail::float_e2m1_unpacksmem_t, float,
                                                 float_ue8m0_t, 128, 64, K, K>(),
                    "tcgen05.kind::mxf8f6f4.block_scale.m128n64k32.f32.e2m3.e2m1.ue8m0");
  check_instruction(
      make_instr_desc_block_scaled<float_e2m1_t, float_e2m1_t, float, float_ue4m3_t, 256, 192, K,
                                   K>(),
      "tcgen05.cta_group::2.kind::mxf4nvf4.block_scale.block16.m256n192k64.f32.e2m1.e2m1.ue4m3");
}

#define CHECK_LOADS(name, shape)                           \
  check_load<SM100_TMEM_LOAD_##name##1x>(shape, 1, false); \
  check_load<SM100_TMEM_LOAD_##name##8x>(shape, 8, false); \
  check_load<SM100_TMEM_LOAD_##name##4x_16b>(shape, 4, true)

}  // namespace

int main() {
  using enum UMMA::TmemAllocMode;
  CHECK_LOADS(32dp32b, "32x32b");
  CHECK_LOADS(16dp32b, "16x32bx2");
  CHECK_LOADS(16dp64b, "16x64b");
  CHECK_LOADS(16dp128b, "16x128b");
  CHECK_LOADS(16dp256b, "16x256b");

  check_copy<SM100_UTCCP_128dp256bit_1cta>(0);
  check_copy<SM100_UTCCP_128dp128bit_1cta>(1);
  check_copy<SM100_UTCCP_4dp256bit_1cta>(2);
  check_copy<SM100_UTCCP_2x64dp128bitlw0213_1cta>(3);
  check_copy<SM100_UTCCP_2x64dp128bitlw0123_1cta>(4);
  check_copy<SM100_UTCCP_4x32dp128bit_1cta>(5);

  check_accumulator<UMMA::tmem_frg_2sm<float>, 128>("tcgen05.cta_group::2.m256n128k16.f32.f16.f16",
                                                    'A', 2);
  check_accumulator<UMMA::tmem_frg_2sm<float>, 64>("tcgen05.cta_group::2.m128n128k16.f32.f16.f16",
                                                   'B', 2);
  check_accumulator<UMMA::tmem_frg_1sm<float>, 64>(
      "tcgen05.sp.cta_group::2.m128n128k32.f32.f16.f16", 'C', 2);
  check_accumulator<UMMA::tmem_frg_1sm<float>, 128>("tcgen05.m128n128k16.f32.f16.f16", 'D', 1);
  check_accumulator<UMMA::tmem_frg_ws_1sm<float>, 64>("tcgen05.ws.m64n128k16.f32.f16.f16", 'E', 1);
  check_accumulator<UMMA::tmem_frg_1sm<float>, 64>("tcgen05.m64n128k16.f32.f16.f16", 'F', 1);
  check_accumulator<UMMA::tmem_frg_ws_1sm<float>, 32>("tcgen05.ws.m32n128k16.f32.f16.f16", 'G', 1);

  check_a<half_t, 128>("tcgen05.m128n8k16.f32.f16.f16");
  check_a<tfloat32_t, 64>("tcgen05.m64n8k8.f32.tf32.tf32");
  check_a<uint8_t, 128>("tcgen05.kind::f8f6f4.m128n8k32.f32.e2m1.e2m1");

  check_metadata<tfloat32_t, 16>("tcgen05.sp.m128n8k16.f32.tf32.tf32");
  check_metadata<half_t, 32>("tcgen05.sp.m128n8k32.f32.f16.f16");
  check_metadata<uint8_t, 64>("tcgen05.sp.m128n8k64.s32.u8.u8");
  check_metadata<float_e2m1_t, 128>("tcgen05.sp.m128n8k128.f32.e2m1.e2m1");

  check_scales<128, true, ScaleFactorDuplicated4by1>(1);
  check_scales<256, false, ScaleFactorDuplicated4by1>(1);
  check_scales<256, false, ScaleFactorDuplicated2by2>(2);

  check_descriptors<uint8_t>();
  check_descriptors<half_t>();
  check_descriptors<tfloat32_t>();
  check_instructions();
  std::printf("\n%ld compared, %ld differ\n", compared, wrong);
}
