// The public Instruction class.
#include "tcsim/instruction.h"

#include "base/float_environment.h"
#include "ref/catalogue/catalogue.h"
#include "ref/mma/gemm.h"
#include "ref/mma/mma_sync.h"

namespace tcsim {

std::string_view name(EvidenceLevel level) {
  constexpr std::array<std::string_view, 4> kNames{"silicon", "published", "inferred",
                                                   "approximate"};
  return kNames.at(static_cast<std::size_t>(level));
}

struct Instruction::State {
  ref::Variant variant;
  Arch arch;
  ref::Arithmetic arithmetic;
  std::optional<ref::WarpMma> warp_mma;

  State(const ref::Variant& which, Arch chip)
      : variant(which), arch(chip), arithmetic(ref::arithmetic_of(which, chip)) {
    if (variant.is_warp_level()) warp_mma.emplace(ref::WarpModel(variant, arch));
  }

  const ref::WarpMma& warp() const {
    if (!warp_mma) unsupported("{} does not run on one warp's registers", ref::spelling(variant));
    return *warp_mma;
  }
};

Instruction::Instruction(std::string_view spelling, Arch arch)
    : state_(std::make_shared<State>(ref::find_variant(spelling, ref::chip(arch).target), arch)) {}

std::string Instruction::spelling() const { return ref::spelling(state_->variant); }
Arch Instruction::arch() const { return state_->arch; }
int Instruction::m() const { return state_->variant.shape.m; }
int Instruction::n() const { return state_->variant.shape.n; }
int Instruction::k() const { return state_->variant.shape.k; }
Evidence Instruction::evidence() const { return ref::evidence_of(state_->variant, state_->arch); }

Format Instruction::format(Operand operand) const {
  const ref::Variant& v = state_->variant;
  return std::array{v.a, v.b, v.c, v.d}.at(static_cast<std::size_t>(operand));
}

std::vector<Placement> Instruction::layout(Operand operand) const {
  return ref::placements(state_->warp().model().variant, state_->arch, operand);
}

int Instruction::registers(Operand operand) const {
  return ref::fragment(state_->warp().model().variant, state_->arch, operand).words();
}

std::vector<WarpRegister> Instruction::execute(const WarpOperands& operands) const {
  const ref::WarpMma& mma = state_->warp();
  const auto words = [&](const std::vector<WarpRegister>& given, Operand operand) {
    if (std::ssize(given) != registers(operand)) {
      bad_input("{} takes {} registers of {}, not {}", spelling(), registers(operand),
                "ABC"[static_cast<int>(operand)], given.size());
    }
    std::vector<const u32*> pointers;
    pointers.reserve(given.size());
    for (const WarpRegister& word : given) pointers.push_back(word.data());
    return pointers;
  };
  const auto a = words(operands.a, Operand::a);
  const auto b = words(operands.b, Operand::b);
  const auto c = words(operands.c, Operand::c);
  std::vector<WarpRegister> result(registers(Operand::d));
  std::vector<u32*> d;
  d.reserve(result.size());
  for (WarpRegister& word : result) d.push_back(word.data());

  const auto scales = [](const WarpScales& given) {
    return ref::WarpRegisters::Scales{given.data.data(), given.byte_id, given.thread_id};
  };
  const ref::WarpRegisters all{a,
                               b,
                               c,
                               d,
                               operands.metadata.data(),
                               operands.selector,
                               scales(operands.scale_a),
                               scales(operands.scale_b)};
  if (const auto problem = mma.check_scale_ids(all)) throw InputError(*problem);
  if (state_->variant.is_sparse()) {
    const int selectors = ref::selector_count(state_->variant);
    if (all.selector < 0 || all.selector >= selectors) {
      bad_input("the selector is {}, but must be below {}", all.selector, selectors);
    }
    const auto stored_a = [&](ref::Cell cell) { return mma.model().element_of_a(all.a, cell); };
    if (const auto bad = mma.model().check_metadata(all.metadata, all.selector, stored_a)) {
      bad_input("lane {} has the invalid metadata {:#06b} at bit {}", bad->lane, bad->value,
                bad->bit);
    }
  }
  const DefaultFloatEnvironment environment;
  mma.run(all);
  return result;
}

Array Instruction::dot(const MatrixOperands& operands, const MatrixOptions& options) const {
  const DefaultFloatEnvironment environment;
  return ref::dot(state_->variant, state_->arithmetic, operands, options);
}

Array Instruction::gemm(const MatrixOperands& operands, const MatrixOptions& options) const {
  const DefaultFloatEnvironment environment;
  return ref::gemm(state_->variant, state_->arithmetic, operands, options);
}

}  // namespace tcsim
