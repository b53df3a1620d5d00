// st.async and red.async: a few bytes from registers to another CTA, counted by its mbarrier, or
// released to global memory.
#include "sim/isa/lanewise.h"
#include "sim/machine/memory.h"
#include "sim/machine/reduction.h"

namespace tcsim::sim {
namespace {

struct StoreOperands {
  Address to;
  std::vector<Slot> words;
  Address barrier;
  std::optional<Reduction> reduction;
};

class AsyncStore final : public AsyncOperation {
 public:
  AsyncStore(Warp& warp, int lane, const StoreOperands& operands)
      : AsyncOperation(warp, lane_bit(lane), AsyncUnit::signalling),
        reduction_(operands.reduction),
        bytes_(static_cast<u32>(sizeof(u32) * operands.words.size())),
        barrier_(&mbarrier_at(warp, lane, operands.barrier.space,
                              address_of(warp, operands.barrier, lane))) {
    const AccessKind kind = reduction_ ? AccessKind::atomic : AccessKind::write;
    const Located at =
        locate(warp, lane, operands.to.space, address_of(warp, operands.to, lane), {kind, bytes_});
    if (at.generic >> kRankShift != barrier_->address() >> kRankShift) {
      warp.report("protocol/mbarrier-of-other-cta", lane_bit(lane),
                  fmt::format("the destination is not in the same CTA as {}", barrier_->name()));
    }
    barrier_ = &find_mbarrier(warp, lane, Space::cluster_shared,
                              in_cta(barrier_->address(), bit_field(at.generic, kRankShift, 8)));
    if (warp.cluster().ctas().size() == 1)
      warp.fault(
          "protocol/needs-cluster", lane_bit(lane),
          fmt::format("{} needs a cluster of more than one CTA", actor().instruction().mnemonic));
    if (reduction_ && static_cast<u32>(at.generic) >> kRankShift == warp.cta().rank)
      report(actor(), "protocol/own-cta-as-peer", "a red.async goes to its own CTA");
    to_ = at.host;
    for (std::size_t i = 0; i < operands.words.size(); ++i)
      data_.at(i) = warp[operands.words[i]][lane];
    announce(kind, Proxy::generic, std::array{Range{at.generic, bytes_, lane}},
             barrier_->address());
  }

 private:
  void read_sources() override {}
  void complete() override {
    if (reduction_) {
      reduction_->apply(to_, data_[0] | u64{data_[1]} << 32, 0, false);
    } else {
      std::memcpy(to_, data_.data(), bytes_);
    }
    barrier_->deliver_bytes(actor(), bytes_);
  }

  std::optional<Reduction> reduction_;
  u32 bytes_;
  Mbarrier* barrier_;
  std::byte* to_ = nullptr;
  std::array<u32, 4> data_{};
};

/// The form for global memory signals no mbarrier, so no kernel can tell when its write is made.
/// tcsim makes the write at once, as for st and red.
void release_to_global(Decoder& d, bool reduces) {
  d.require({100});
  if (!d.has("sys") && (!d.has("gpu") || d.has("mmio")))
    bad_input("it needs .sys, or .gpu without .mmio");
  d.take("mmio");
  if (std::ranges::any_of(d.remaining(), [](std::string_view word) {
        return word.starts_with("shared") || word == "local";
      }))
    bad_input("the .release form is for .global");
  const auto plain = InstructionSet::get().find(reduces ? "red" : "st").definition;
  d.record().operation = plain.operation;
  plain.decode(d);
}

template <bool kReduces>
void async_store(Decoder& d) {
  d.require({90});
  if (d.has("release")) return release_to_global(d, kReduces);
  d.take(kReduces ? "relaxed" : "weak");
  d.take("cluster");
  d.take_one("mbarrier::complete_tx::bytes");
  const Space space = d.space("shared::cluster");
  const int width = kReduces ? 1 : d.vector_width();
  const Type t = d.type(kReduces ? "b32 u32 s32 u64" : "b32 b64 b128 u32 u64 s32 s64 f32 f64");
  if (width * t.bits > 128) bad_input("a vector has at most 128 bits");
  d.accesses(kReduces ? AccessKind::atomic : AccessKind::write, space, width * t.bytes());
  d.record().memory.order = kReduces ? Ordering::relaxed : Ordering::weak;
  d.record().memory.scope = Scope::cluster;
  StoreOperands operands{d.address(0, space), d.source_words(1, width, t), d.address(2, space), {}};
  if (kReduces) operands.reduction.emplace(d.take_one("add min max inc dec and or xor"), t);
  d.emit([operands](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      warp.async.issue(std::make_unique<AsyncStore>(warp, lane, operands));
    });
  });
}

}  // namespace

void add_async_store_instructions(InstructionSet& set) {
  set.add("st.async", async_store<false>, Operation::async_store);
  set.add("red.async", async_store<true>, Operation::async_store);
}

}  // namespace tcsim::sim
