// Cluster launch control: a cluster takes over the work of one that has not started.
#include "sim/isa/lanewise.h"
#include "sim/machine/memory.h"

namespace tcsim::sim {
namespace {

/// The answer to a try_cancel: the x of the cancelled cluster's first CTA, its y and z in the
/// halves of a word, and whether one was cancelled. The ISA calls it opaque, but cuDNN's kernels
/// read it so.
using Response = std::array<u32, 4>;

class Cancellation final : public AsyncOperation {
 public:
  Cancellation(Warp& warp, int lane, const Address& to, const Address& barrier, bool everywhere)
      : AsyncOperation(warp, lane_bit(lane), AsyncUnit::signalling) {
    const Access access{AccessKind::write, sizeof(Response)};
    const u64 own = locate(warp, lane, to.space, address_of(warp, to, lane), access).generic;
    const u64 own_barrier = find_mbarrier(warp, lane, barrier).address();

    for (const Cta& cta : warp.cluster().ctas()) {
      if (!everywhere && &cta != &warp.cta()) continue;
      const Located at = locate(warp, lane, Space::cluster_shared, in_cta(own, cta.rank), access);
      places_.emplace_back(at.host, &find_mbarrier(warp, lane, Space::cluster_shared,
                                                   in_cta(own_barrier, cta.rank)));
      announce(AccessKind::write, Proxy::async, std::array{Range{at.generic, access.bytes, lane}},
               places_.back().second->address());
    }
  }

 private:
  void read_sources() override {
    const std::optional<u64> index = warp().grid().cancel_cluster();
    if (!index) return;
    const Dim3 first = warp().grid().geometry.cta_id(*index, 0);
    response_ = {first[0], first[1] | first[2] << 16, 1, 0};
    warp().cluster().renew_budget();
  }

  void complete() override {
    for (const auto& [to, barrier] : places_) {
      std::memcpy(to, response_.data(), sizeof response_);
      barrier->deliver_bytes(actor(), sizeof response_);
    }
  }

  std::vector<std::pair<std::byte*, Mbarrier*>> places_;
  Response response_{};
};

void try_cancel(Decoder& d) {
  d.require({100});
  d.take_one("async");
  d.take_one("mbarrier::complete_tx::bytes");
  d.type("b128");
  const Space space = d.space("shared::cta");
  d.accesses(AccessKind::write, space, sizeof(Response), Proxy::async);
  d.emit([to = d.address(0, space), barrier = d.address(1, space),
          everywhere = d.take("multicast::cluster::all")](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      warp.async.issue(std::make_unique<Cancellation>(warp, lane, to, barrier, everywhere));
    });
  });
}

void query(Decoder& d) {
  d.require({100});
  const std::string_view what = d.take_one(
      "is_canceled get_first_ctaid get_first_ctaid::x get_first_ctaid::y get_first_ctaid::z");
  const bool whole = what == "get_first_ctaid";
  if (whole) d.take_one("v4");
  const Type t = d.type(what == "is_canceled" ? "pred" : "b32");
  struct Field {
    Slot word;
    u32 shift;
    u32 mask;
  };
  // x, y, z, the unspecified fourth element, and whether a cluster was cancelled.
  constexpr std::array<Field, 5> kFields{
      {{0, 0, ~0U}, {1, 0, 0xffff}, {1, 16, 0xffff}, {2, 0, 1}, {2, 0, 1}}};
  const Slot response = d.source(1, d.type("b128"));
  std::size_t next = t.is_predicate() ? 4 : whole ? 0 : what.back() - 'x';
  for (const Slot result : d.destination_words(0, whole ? 4 : 1, t)) {
    const Field field = kFields.at(next++);
    map_slots<u32, u32>(d, result, {response + field.word},
                        [field](u32 value) { return value >> field.shift & field.mask; });
  }
}

}  // namespace

void add_launch_control_instructions(InstructionSet& set) {
  set.add("clusterlaunchcontrol.try_cancel", try_cancel, Operation::async_store);
  set.add("clusterlaunchcontrol.query_cancel", query);
}

}  // namespace tcsim::sim
