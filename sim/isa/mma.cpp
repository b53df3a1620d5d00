// mma.sync and wmma.mma. What they compute is in ref/.
#include "sim/isa/mma.h"

#include "ref/catalogue/catalogue.h"
#include "sim/isa/lanewise.h"

namespace tcsim::sim {
namespace {

constexpr std::size_t kMostWords = 48;

struct ScaleSlots {
  Slot data = kNoSlot;
  std::vector<Slot> ids;  ///< byte-id and thread-id

  ref::WarpRegisters::Scales in(const Warp& warp) const {
    if (data == kNoSlot) return {};
    return {warp[data].data(), static_cast<u16>(warp[ids[0]][0]),
            static_cast<u16>(warp[ids[1]][0])};
  }
};

struct MmaBody {
  std::shared_ptr<const ref::WarpMma> mma;
  const EvidenceUse* evidence = nullptr;
  std::array<u8, 5> firsts{};  ///< Where D, A, B and C begin in `slots`, and where C ends.
  std::array<Slot, kMostWords> slots{};
  Slot metadata = kNoSlot;
  int selector = 0;
  ScaleSlots scale_a;
  ScaleSlots scale_b;

  void operator()(Warp& warp, LaneMask /*lanes*/) const {
    std::array<u32*, kMostWords> words;
    for (std::size_t i = 0; i < firsts.back(); ++i) words[i] = warp[slots[i]].data();
    const auto of = [&](std::size_t operand) {
      return std::span(&words[firsts[operand]], firsts[operand + 1] - firsts[operand]);
    };
    const ref::WarpRegisters registers{of(1),
                                       of(2),
                                       of(3),
                                       of(0),
                                       metadata == kNoSlot ? nullptr : warp[metadata].data(),
                                       selector,
                                       scale_a.in(warp),
                                       scale_b.in(warp)};
    if (auto problem = scale_a.data == kNoSlot ? std::nullopt : mma->check_scale_ids(registers))
      warp.fault("protocol/mma-operand", kAllLanes, *problem);
    if (metadata != kNoSlot) {
      check_metadata(warp, mma->model(), registers.metadata, selector,
                     [&](ref::Cell cell) { return mma->model().element_of_a(registers.a, cell); });
    }
    evidence->mark();
    mma->run(registers);
  }
};

ScaleSlots take_scales(Decoder& d, std::size_t index) {
  return {d.source(index, kB32), d.source_words(index + 1, 2, kB16, Fit::or_wider)};
}

void mma_sync(Decoder& d) {
  d.take_one("sync");
  if (d.instruction().mnemonic == "mma") {
    d.take_one("aligned");
    d.take_one("row col");
  }
  d.take_all();
  MmaBody op;
  op.mma = d.cached<ref::WarpMma>(d.opcode(), [&] { return ref::WarpMma(model_of(d)); });
  const ref::WarpModel& model = op.mma->model();
  d.record().form = &model.variant;
  op.evidence = &d.evidence(ref::evidence_of(model.variant, d.arch()));

  const Type word = model.variant.a == Format::f64 ? kB64 : kB32;
  const std::array operands{d.destination_words(0, model.d.registers(), word),
                            d.source_words(1, model.a.registers(), word),
                            d.source_words(2, model.b.registers(), word),
                            d.source_words(3, model.c.registers(), word)};
  for (std::size_t i = 0, count = 0; i < operands.size(); ++i) {
    for (const Slot slot : operands.at(i)) op.slots.at(count++) = slot;
    op.firsts.at(i + 1) = count;
  }
  std::size_t next = 4;
  if (model.variant.is_sparse()) {
    op.metadata = d.source(next++, kB32);
    op.selector = static_cast<int>(d.immediate(next++, 0, ref::selector_count(model.variant) - 1));
  }
  if (model.variant.scaling.count != 0) {
    op.scale_a = take_scales(d, next);
    op.scale_b = take_scales(d, next + 2);
  }
  d.emit(std::move(op), Flow::aligned);
}

}  // namespace

ref::WarpModel model_of(Decoder& d) {
  const ref::Variant variant = ref::parse_variant(d.opcode());
  ref::check_legal(variant, d.target());
  ref::WarpModel model(variant, d.arch());
  if (d.edit_model()) d.edit_model()(model);
  return model;
}

void check_metadata(const Warp& warp, const ref::WarpModel& model, const u32* metadata,
                    int selector, const std::function<u32(ref::Cell)>& stored_a) {
  const auto bad =
      warp.checks() ? model.check_metadata(metadata, selector, stored_a) : std::nullopt;
  if (!bad) return;
  warp.report("protocol/sparse-metadata", lane_bit(bad->lane),
              fmt::format("bits {}-{} of the sparse metadata are {:#06b}, which has no meaning",
                          bad->bit, bad->bit + 3, bad->value),
              model.variant.a == Format::tf32 ? "for tf32, every four bits are 0b0100 or 0b1110"
                                              : "every four bits hold two different indices, the "
                                                "lower first for .sp::ordered_metadata");
}

void add_mma_instructions(InstructionSet& set) {
  set.add("mma", mma_sync, Operation::mma);
  set.add("wmma.mma", mma_sync, Operation::mma);
}

}  // namespace tcsim::sim
