// cp.async.bulk and cp.reduce.async.bulk of plain bytes, and the groups of all bulk copies.
#include "sim/isa/bulk_operands.h"
#include "sim/isa/memory_modifiers.h"
#include "sim/isa/tensor_copy.h"

namespace tcsim::sim {
namespace {

Reduction take_bulk_reduction(Decoder& d, bool stores) {
  const std::string_view operation = d.take_one(kBulkReductions);
  const Type type =
      d.type(stores ? "b32 b64 u32 s32 u64 s64 f16 bf16 f32 f64" : "b32 b64 u32 s32 u64");
  if (!has_bulk_reduction(operation, type)) bad_input("its type has no .{}", operation);
  if (type.bits == 16 && operation == "add") d.take_one("noftz");
  // The ISA says that f32 is flushed without .noftz, but chips never flush it.
  if (type.is(Format::f32)) d.take("noftz");
  return {operation, type, false};
}

/// A copy of plain bytes.
class BulkCopyBody {
 public:
  BulkCopyBody(Decoder& d, Space to, Space from)
      : stores_(to == Space::global),
        shared_{d.address(stores_ ? 1 : 0, stores_ ? from : to)},
        rows_(d.address(stores_ ? 0 : 1, stores_ ? to : from)),
        size_(d.source(2, kU32)) {
    const bool reduces = d.instruction().operation == Operation::bulk_reduction;
    std::size_t next = 3;
    const bool ignores = to == Space::shared && d.take("ignore_oob");
    for (Slot& count : ignored_) count = ignores ? d.source(next++, kU32) : d.constant(0);
    if (!stores_) shared_.barrier = d.address(next++, to);
    if (from == Space::global) shared_.take_report(d);
    if (ignores && shared_.sentinel.bits != 0)
      bad_input(".ignore_oob does not go with a report of validity");
    const bool masked = stores_ && !reduces && d.take("cp_mask");
    shared_.take_trailing_operands(d, next);
    if (masked) d.require({100});
    mask_ = masked ? d.source(next, kB16) : d.constant(0xffff);
    if (reduces && from == Space::global) bad_input("a reduction's source is .shared::cta");
    if (reduces) reduction_ = take_bulk_reduction(d, stores_);
    if (!reduces && d.has("relaxed")) d.type("b128");
    take_ordering(d, reduces ? "relaxed" : "weak relaxed", d.instruction().memory.order,
                  Scope::system);
  }

  void operator()(Warp& warp, LaneMask lanes) const {
    for_each_copy(warp, lanes, stores_ && !reduction_, std::array{shared_.tile, rows_},
                  std::array{size_, mask_},
                  [&](int lane, LaneMask group) { issue(warp, lane, group); });
  }

 private:
  void issue(Warp& warp, int lane, LaneMask group) const {
    BulkTransfer transfer{
        plan(warp, lane), rows_.space, 0, {}, reduction_, static_cast<u16>(warp[mask_][lane])};
    transfer.has_undefined_ends = (warp[ignored_[0]][lane] | warp[ignored_[1]][lane]) != 0;
    shared_.resolve(warp, lane, transfer);
    if (!stores_ && rows_.space != Space::global && !transfer.places.empty() &&
        transfer.places[0].cta == &warp.cta()) {
      // Hopper makes the copy if there is a cluster, and faults if not.
      warp.report(warp.cluster().ctas().size() > 1 ? RuleId("protocol/own-cta-as-peer")
                                                   : RuleId("protocol/copy-without-cluster"),
                  group, "a copy between CTAs has its own CTA as the destination");
    }
    issue_bulk_copy(warp, group, std::move(transfer));
  }

  ref::CopyPlan plan(Warp& warp, int lane) const {
    const u32 bytes = warp[size_][lane];
    if (bytes % 16 != 0)
      warp.fault("misaligned/bulk-copy", lane_bit(lane),
                 fmt::format("a bulk copy of {} bytes is not a multiple of 16", bytes));
    const u64 address = address_of(warp, rows_, lane);
    const u32 left = warp[ignored_[0]][lane];
    const u32 right = warp[ignored_[1]][lane];
    ref::CopyPlan plan = linear_plan(address, bytes);
    if (left == 0 && right == 0) {
      // A load may overrun its buffer a little, so its end is checked as it is issued.
      if (bytes != 0)
        locate(warp, lane, rows_.space, address,
               stores_ ? Access{AccessKind::write, bytes, 16} : Access{AccessKind::read, 1, 16});
      return plan;
    }
    if (std::max(left, right) > 15)
      warp.fault(
          "protocol/copy-size", lane_bit(lane),
          fmt::format(".ignore_oob leaves out at most 15 bytes, not {}", std::max(left, right)));
    if (address % 16 != 0)
      warp.fault("misaligned/bulk-copy", lane_bit(lane),
                 "a bulk copy's source is not aligned to 16 bytes");
    const u32 skipped = std::min(bytes, left);
    plan.rows[0] = {0, skipped, bytes - std::min(bytes, left + right), address + skipped};
    return plan;
  }

  bool stores_;
  TileOperands shared_;
  Address rows_;
  Slot size_;
  std::array<Slot, 2> ignored_{};  ///< The bytes at each end that may be out of bounds.
  Slot mask_ = kNoSlot;
  std::optional<Reduction> reduction_;
};

void copy_bytes(Decoder& d) {
  const auto [to, from] = take_direction(d);
  d.emit(BulkCopyBody(d, to, from));
}

/// There are no caches, so a prefetch or a change of priority is checked and does nothing.
void emit_bulk_hint(Decoder& d) {
  d.emit([address = d.address(0, Space::global), size = d.source(1, kU32)](Warp& warp,
                                                                           LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      if (address_of(warp, address, lane) % 16 != 0)
        warp.fault("misaligned/bulk-copy", lane_bit(lane),
                   "a bulk prefetch's address is not aligned to 16 bytes");
      if (const u32 bytes = warp[size][lane]; bytes % 16 != 0)
        report(warp.actor(lane_bit(lane)), "misaligned/bulk-prefetch-size",
               fmt::format("a bulk prefetch of {} bytes is not a multiple of 16", bytes));
    });
  });
}

void bulk_prefetch(Decoder& d) {
  d.require({90});
  d.take_one("L2");
  d.take_one("global");
  if (!d.has("L2::cache_hint") && d.take("L2::evict_last")) d.require(ref::kRubin);
  if (d.take("tensor")) return decode_tensor_prefetch(d);
  take_cache_policy(d, 2);
  emit_bulk_hint(d);
}

void apply_bulk_priority(Decoder& d) {
  d.require(ref::kRubin);
  d.take("global");
  d.take_one("bulk_group");
  d.take_one("L2::evict_normal");
  d.take("tensor") ? decode_tensor_prefetch(d) : emit_bulk_hint(d);
}

void commit_bulk_group(Decoder& d) {
  d.require({90});
  d.emit([](Warp& warp, LaneMask lanes) { warp.async.commit_group(AsyncUnit::bulk_group, lanes); });
}

void wait_for_bulk_groups(Decoder& d) {
  d.require({90});
  const AsyncStage stage = d.take("read") ? AsyncStage::sources_read : AsyncStage::completed;
  // The restricted wait completes the same groups, and the checks take it for a full one.
  if (stage == AsyncStage::completed) d.take("sync_restrict::proxy::async");
  d.emit([stage, newest = take_group_count(d)](Warp& warp, LaneMask lanes) {
    warp.async.wait_for_groups(AsyncUnit::bulk_group, lanes, newest, stage);
  });
}

}  // namespace

void add_bulk_copy_instructions(InstructionSet& set) {
  set.add("cp.async.bulk", copy_bytes, Operation::bulk_load);
  set.add("cp.reduce.async.bulk", copy_bytes, Operation::bulk_reduction);
  set.add("cp.async.bulk.tensor", decode_tensor_copy, Operation::bulk_load);
  set.add("cp.reduce.async.bulk.tensor", decode_tensor_copy, Operation::bulk_reduction);
  set.add("cp.async.bulk.prefetch", bulk_prefetch, Operation::hint);
  set.add("applypriority.async.bulk", apply_bulk_priority, Operation::hint);
  set.add("cp.async.bulk.commit_group", commit_bulk_group, Operation::async_control);
  set.add("cp.async.bulk.wait_group", wait_for_bulk_groups, Operation::async_control);
}

}  // namespace tcsim::sim
