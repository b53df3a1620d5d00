// tcgen05.mma. What it computes is in ref/.
#include "ref/mma/tcgen05_mma.h"
#include "sim/isa/collector.h"
#include "sim/isa/shared_operand.h"
#include "sim/isa/tcgen05.h"

namespace tcsim::sim {
namespace {

using Mma = ref::Tcgen05Mma;

class Product final : public PipelinedOperation {
 public:
  Product(Warp& warp, int lane, const Mma& mma, bool accumulates, std::optional<int> shifted_column)
      : PipelinedOperation(warp, lane, mma.variant().cta_group),
        mma_(mma),
        shifted_column_(shifted_column) {
    const std::vector<Mma::Footprint> footprints = mma.footprints();
    for (const Mma::Footprint& footprint : footprints)
      check_tmem_column(actor(), footprint.name, footprint.first.col, footprint.alignment);
    for (int index = 0; const Cta* cta : ctas()) {
      if (const auto& a = mma.shared_a()) begin_operand_read(actor(), *cta, *a, "A", true);
      begin_operand_read(actor(), *cta, mma.shared_b(), "B");
      const u32 written = mma.written_groups(index++);
      const auto begin = [&](const Mma::Footprint& footprint, AccessKind kind) {
        const u32 used = mma.path().half ? 0x55 << footprint.first.row / 16 : 0xff;
        const u32 groups = &footprint == footprints.data() ? written : used;
        cta->tmem.begin_access(actor(), cta->rank, kind,
                               {groups, footprint.first.col, footprint.columns}, footprint.name);
      };
      for (const Mma::Footprint& footprint : std::span(footprints).subspan(accumulates ? 0 : 1))
        begin(footprint, AccessKind::read);
      begin(footprints[0], AccessKind::write);
      if (shifted_column) begin(footprints[1], AccessKind::write);
    }
    if (Listener* inspector = warp.cluster().inspector())
      inspector->on_product({actor(), mma.shared_a(), mma.shared_b(), accumulates, &mma});
  }

 private:
  /// Checks that the copies of the scales agree. Each quarter of TMEM's lanes computes with its own
  /// copy, and needs all of B's scales but only its own rows of A's. On Rubin, the ISA asks for no
  /// copies of A's.
  void check_scale_copies(Cta& cta) const {
    for (const tcsim::Operand operand : {tcsim::Operand::a, tcsim::Operand::b}) {
      const bool of_a = operand == tcsim::Operand::a;
      if (of_a && warp().program().arch == Arch::sm_107a) continue;
      const auto copies = mma_.differing_scales(operand, cta.tmem.cells());
      if (!copies) continue;
      report(actor(),
             of_a ? RuleId("protocol/scales-of-a-differ") : RuleId("protocol/scales-of-b-differ"),
             fmt::format(
                 "the copies of {}'s scales differ between TMEM lanes {} and {}, in column {}{}",
                 of_a ? 'A' : 'B', copies->first.cell.row, copies->second.cell.row,
                 copies->first.cell.col, &cta == &warp().cta() ? "" : " of the other CTA"));
    }
  }

  void complete() override {
    std::vector<Mma::Memories> memories;
    for (Cta* cta : ctas()) {
      memories.push_back({cta->shared.data(), cta->tmem.cells()});
      if (warp().checks()) check_scale_copies(*cta);
    }
    auto tile = warp().cluster().tiles.take();
    if (const auto invalid = mma_.run(memories, *tile)) {
      report(actor(), "protocol/sparse-metadata",
             fmt::format("the sparse metadata at TMEM lane {}, column {}, bit {} has no meaning",
                         invalid->cell.row, invalid->cell.col, invalid->bit),
             "every four bits hold two indices, the lower one first; for tf32 they are 0b0100 or "
             "0b1110");
    }
    warp().cluster().tiles.give_back(std::move(tile));
    for (const Mma::Memories& cta : memories) {
      if (shifted_column_) shift_lanes(cta.tmem, *shifted_column_);
    }
  }

  Mma mma_;
  std::optional<int> shifted_column_;
};

class Tcgen05MmaBody {
 public:
  explicit Tcgen05MmaBody(Decoder& d) : target_(d.target()), form_(take_form(d)), d_(d, 0) {
    if (d.operand(1).kind == ptx::Operand::Kind::address) {
      a_in_tmem_.emplace(d, 1);
      shifts_a_ = !form_.weight_stationary && form_.scaling.count == 0 && !form_.looks_up_b &&
                  d.take("ashift");
    } else {
      a_ = d.source(1, kB64);
    }
    b_ = d.source(2, kB64);
    std::size_t next = 3;
    if (form_.is_sparse() || form_.looks_up_b) metadata_ = {d, next++};
    descriptor_ = d.source(next++, kB32);
    if (form_.scaling.count != 0) {
      scale_a_ = {d, next++};
      scale_b_ = {d, next++};
    } else if (!form_.weight_stationary && d.operand(next).kind == ptx::Operand::Kind::vector) {
      disabled_ = d.source_words(next++, 4 * form_.cta_group, kB32);
    }
    accumulates_ = d.source(next++, kPredicate);
    column_mask_ = form_.weight_stationary && next < d.operand_count() ? d.source(next++, kB64)
                                                                       : d.constant(0, 2);
    if (one_of(form_.kind, {ref::Kind::f16, ref::Kind::tf32}) && next < d.operand_count())
      take_input_shift(d, next);
    if (!form_.weight_stationary) a_collector_ = CollectorUsage(d, "a");
    b_collector_ = CollectorUsage(d, form_.weight_stationary ? "b0 b1 b2 b3" : "b");
    if (shifts_a_ && a_collector_.keeps())
      bad_input(".ashift does not go with .collector::a::fill or ::use");
    d.accesses(AccessKind::write, Space::generic, 0, Proxy::tmem);
  }

  void operator()(Warp& warp, LaneMask lanes) const {
    for_lanes(lanes, [&](int lane) {
      const Mma::Operands in = or_protocol_fault(warp, lane, [&] { return operands(warp, lane); });
      const Mma mma = or_protocol_fault(warp, lane, [&] { return Mma(in, warp.program().arch); });
      if (shifts_a_ && mma.variant().shape.m < 128)
        warp.fault("protocol/mma-operand", lane_bit(lane), ".ashift needs M to be 128 or 256");
      if (warp.checks()) check_operands(warp, lane, in);
      warp.cluster().rely_on(mma.variant());
      const auto shifted = shifts_a_ ? std::optional(mma.footprints()[1].first.col) : std::nullopt;
      warp.async.issue(std::make_unique<Product>(warp, lane, mma, in.accumulates, shifted));
    });
  }

 private:
  static ref::Variant take_form(Decoder& d) {
    ref::Variant form;
    form.unit = ref::Unit::tcgen05;
    form.cta_group = take_cta_group(d);
    form.weight_stationary = d.take("ws");
    if (form.weight_stationary && form.cta_group == 2) bad_input(".ws goes with .cta_group::1");
    if (d.take("sp")) form.sparsity = ref::Sparsity::sparse;
    form.kind =
        ref::parse_kind(d.take_one("kind::f16 kind::tf32 kind::i8 kind::ti16 kind::f8f6f4 "
                                   "kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4"));
    if (form.kind == ref::Kind::i8) d.require(ref::kIntegerTcgen05);
    form.looks_up_b = one_of(form.kind, {ref::Kind::f8f6f4, ref::Kind::mxf8f6f4}) &&
                      !form.is_sparse() && !form.weight_stationary && d.take("decompress::lut::b");
    if (form.kind == ref::Kind::ti16 || form.looks_up_b) d.require(ref::kRubin);
    if (form.kind < ref::Kind::mxf8f6f4) return form;
    d.take_one("block_scale");
    if (form.weight_stationary) bad_input(".ws does not go with .block_scale");
    // The modifiers count the scales of the basic K. The descriptor may lengthen both.
    form.shape.k = (form.is_fp4_kind() ? 64 : 32) * (form.is_sparse() ? 2 : 1);
    const bool by_count =
        d.has("scale_vec::1X") || d.has("scale_vec::2X") || d.has("scale_vec::4X");
    if (by_count || (form.is_sparse() && form.kind != ref::Kind::mxf8f6f4))
      d.require({100, 110, "a"});
    if (form.kind == ref::Kind::mxf4nvf4) {
      form.scaling.count = one_of(d.take_one("scale_vec::2X scale_vec::4X block16 block32"),
                                  {"scale_vec::4X", "block16"})
                               ? 4
                               : 2;
    } else {
      form.scaling.count = form.kind == ref::Kind::mxf4 ? 2 : 1;
      d.take_any(form.kind == ref::Kind::mxf4 ? "scale_vec::2X block32" : "scale_vec::1X block32");
    }
    return form;
  }

  void take_input_shift(Decoder& d, std::size_t index) {
    d.require({100, 107, "af"});
    input_shift_ = static_cast<int>(d.immediate(index, 0, 15));
  }

  /// Reports the faults in the operands that do not stop the instruction.
  void check_operands(Warp& warp, int lane, const Mma::Operands& in) const {
    const Actor actor = warp.actor(lane_bit(lane));
    const u64 unused = ref::MatrixDescriptor::unused_bits(warp.program().arch);
    check_unused_bits(actor, "A's descriptor", in.a_descriptor, unused);
    check_unused_bits(actor, "B's descriptor", in.b_descriptor, unused);
    check_unused_bits(actor, "the zero-column mask", in.column_mask, 0xc000'0070'0000'0000);
    TensorMemory& tmem = ctas_of(warp, form_.cta_group)[0]->tmem;
    if (!form_.weight_stationary)
      a_collector_.apply(actor, tmem,
                         in.a_in_tmem ? ref::tmem_index(*in.a_in_tmem) : in.a_descriptor);
    // A fill holds both K segments of a compressed B.
    constexpr u64 kSegmentBit = u64{1} << 53;
    b_collector_.apply(actor, tmem, in.b_descriptor & ~kSegmentBit);
  }

  Mma::Operands operands(Warp& warp, int lane) const {
    const u32 bits = warp[descriptor_][lane];
    Mma::Operands in{
        with_context([&] { return fmt::format("the instruction descriptor {:#010x}", bits); },
                     [&] { return ref::InstructionDescriptor::decode(bits, form_, target_); })};
    in.d = d_.in(warp, lane);
    if (a_in_tmem_) {
      in.a_in_tmem = a_in_tmem_->in(warp, lane);
    } else {
      in.a_descriptor = read_matrix_descriptor(warp, a_, lane);
    }
    in.b_descriptor = read_matrix_descriptor(warp, b_, lane);
    in.metadata = metadata_.in(warp, lane);
    in.scale_a = scale_a_.in(warp, lane);
    in.scale_b = scale_b_.in(warp, lane);
    for (std::size_t i = 0; i < disabled_.size(); ++i)
      in.disabled_lanes.at(i) = warp[disabled_[i]][lane];
    in.accumulates = warp[accumulates_][lane] != 0;
    in.input_shift = input_shift_;
    in.column_mask = warp.read(column_mask_, 2, lane);
    return in;
  }

  ref::Target target_;
  ref::Variant form_;
  TmemOperand d_;
  std::optional<TmemOperand> a_in_tmem_;
  TmemOperand metadata_;
  TmemOperand scale_a_;
  TmemOperand scale_b_;
  Slot a_ = kNoSlot;
  Slot b_ = kNoSlot;
  Slot descriptor_ = kNoSlot;
  Slot accumulates_ = kNoSlot;
  Slot column_mask_ = kNoSlot;
  std::vector<Slot> disabled_;
  CollectorUsage a_collector_;
  CollectorUsage b_collector_;
  int input_shift_ = 0;
  bool shifts_a_ = false;
};

}  // namespace

void add_tcgen05_mma_instructions(InstructionSet& set) {
  set.add(
      "tcgen05.mma", [](Decoder& d) { d.emit(Tcgen05MmaBody(d)); }, Operation::tcgen05_mma);
}

}  // namespace tcsim::sim
