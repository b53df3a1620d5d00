// The public Instruction. Expected bits were recorded on Hopper, or are exact.
#include <gmock/gmock.h>

#include <cfenv>

#include "base/float_environment.h"
#include "ref/catalogue/catalogue.h"
#include "tcsim/eigen.h"

namespace tcsim {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::ThrowsMessage;

u32 dot_of_equal_terms(std::string_view spelling, u32 a, u32 b, u32 c) {
  const Instruction instruction(spelling, Arch::sm_90a);
  const auto k = static_cast<std::size_t>(instruction.k());
  return instruction
      .dot({Array::of(std::vector(k, a), {1, k}), Array::of(std::vector(k, b), {1, k}),
            Array::of(std::vector{c})})
      .as<u32>()[0];
}

WarpRegister all_lanes(u32 word) {
  WarpRegister lanes;
  lanes.fill(word);
  return lanes;
}

TEST(Instruction, Fp8WgmmaTruncatesItsAccumulatorButMmaDoesNot) {
  EXPECT_EQ(dot_of_equal_terms("wgmma.m64n8k32.f32.e4m3.e4m3", 0, 0, 0x40403017), 0x40403000U);
  EXPECT_EQ(dot_of_equal_terms("mma.m16n8k32.f32.e4m3.e4m3.f32", 0, 0, 0x40403017), 0x40403017U);
}

TEST(Instruction, Tf32InputsAreTruncatedNotRounded) {
  EXPECT_EQ(dot_of_equal_terms("mma.m16n8k4.f32.tf32.tf32.f32", 0x3f801fff, 0x3e800000, 0),
            0x3f800000U);
}

TEST(Instruction, NegativeZerosSumToPositiveZero) {
  EXPECT_EQ(dot_of_equal_terms("mma.m16n8k16.f32.f16.f16.f32", 0x8000, 0, 0x80000000), 0U);
}

TEST(Instruction, RunsOnAWarpsRegisters) {
  const Instruction mma("mma.m16n8k8.f32.bf16.bf16.f32", Arch::sm_90a);
  const auto d = mma.execute({{all_lanes(0x3f80'4000), all_lanes(0x3f80'3f80)},
                              {all_lanes(0x3f80'3f80)},
                              {4, all_lanes(0)}});
  const std::array<float, 4> expected{12, 12, 8, 8};
  for (std::size_t i = 0; i < 4; ++i) EXPECT_THAT(d[i], Each(std::bit_cast<u32>(expected.at(i))));
  EXPECT_THAT([&] { mma.execute({}); },
              ThrowsMessage<InputError>(HasSubstr("takes 2 registers of A")));
}

Matrix<double> small_integers(int rows, int cols, int salt) {
  return Matrix<double>::NullaryExpr(rows, cols, [salt](auto i, auto j) {
    return (i * i * 7 + j * j * 3 + i * j + salt) % 5 % 2;
  });
}

/// Packs a matrix into an operand's registers. If the mma has four quadpairs, each gets a copy.
std::vector<WarpRegister> to_registers(const Instruction& mma, Operand operand,
                                       const Matrix<double>& values) {
  std::vector<WarpRegister> words(mma.registers(operand));
  const Format format = mma.format(operand);
  for (const Placement& at : mma.layout(operand)) {
    const u64 bits = encode(format, values(at.row, at.col)) << at.bit;
    words.at(format == Format::f64 ? 2 * at.reg + 1 : at.reg).at(at.lane) |=
        static_cast<u32>(format == Format::f64 ? bits >> 32 : bits);
  }
  return words;
}

TEST(Instruction, EveryDenseLayoutCarriesAnExactProduct) {
  for (const ref::Chip& chip : ref::chips()) {
    for (const ref::Unit unit : {ref::Unit::mma, ref::Unit::wmma}) {
      for (const ref::Variant& variant : ref::variants(unit, chip.target)) {
        if (variant.is_sparse() || variant.scaling.count != 0 ||
            variant.bit_operation == ref::BitOperation::bit_xor)
          continue;
        const Instruction mma(spelling(variant), chip.arch);
        const auto a = small_integers(mma.m(), mma.k(), 0);
        const auto b = small_integers(mma.k(), mma.n(), 1);
        const auto c = small_integers(mma.m(), mma.n(), 2);
        EXPECT_EQ(mma.execute({to_registers(mma, Operand::a, a), to_registers(mma, Operand::b, b),
                               to_registers(mma, Operand::c, c)}),
                  to_registers(mma, Operand::d, a.lazyProduct(b) + c))
            << mma.spelling() << " on " << chip.name;
      }
    }
  }
}

TEST(Instruction, TakesAndGivesEigenMatricesOfRaggedSizes) {
  const auto a = small_integers(70, 301, 0);
  const auto b = small_integers(301, 35, 1);
  const Instruction mma("mma.m16n8k16.f32.f16.f16.f32", Arch::sm_80);
  const Matrix<float> expected = a.lazyProduct(b).cast<float>();
  EXPECT_TRUE(gemm<float>(mma, a.cast<Eigen::half>(), b) == expected);
}

TEST(Instruction, IgnoresTheHostsRoundingMode) {
  const Matrix<float> a = Matrix<float>::Random(32, 64);
  const Instruction mma("mma.m16n8k16.f16.f16.f16.f16", Arch::sm_90a);
  const Array expected = mma.gemm({to_array(a), to_array(a.transpose())});
  const DefaultFloatEnvironment restore;
  std::fesetround(FE_UPWARD);
  EXPECT_EQ(mma.gemm({to_array(a), to_array(a.transpose())}), expected);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
}

}  // namespace
}  // namespace tcsim
