#include "sim/capture/sample.h"

#include "ref/mma/tcgen05_mma.h"

namespace tcsim::sim {
namespace {

void add_run(Sample::Runs& runs, u64 first, u64 end) {
  auto run = runs.upper_bound(first);
  if (run == runs.begin() || (--run)->second < first) run = runs.emplace(first, end).first;
  run->second = std::max(run->second, end);
  for (auto next = std::next(run); next != runs.end() && next->first <= run->second;
       next = runs.erase(next))
    run->second = std::max(run->second, next->second);
}

}  // namespace

class Sampling::Watcher final : public Listener {
 public:
  Watcher(Sampling& owner, const Cluster& cluster)
      : owner_(owner), is_first_(cluster.index() == 0), writers_(cluster.ctas().size()) {
    for (const Cta& cta : cluster.ctas()) writers_[cta.rank].resize(cta.shared.size() / 4, kNobody);
  }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher() override {
    const std::lock_guard lock(owner_.mutex_);
    Sample& all = owner_.sample_;
    all.through_shared.merge(sample_.through_shared);
    all.factors.merge(sample_.factors);
    if (sample_.tmem_accumulator) all.tmem_accumulator = sample_.tmem_accumulator;
    if (!is_first_) return;
    all.first_accesses_of_warp = std::move(sample_.first_accesses_of_warp);
    all.first_accesses_of_cta = std::move(sample_.first_accesses_of_cta);
    all.footprint = std::move(sample_.footprint);
  }

  bool wants_details() const override { return true; }

  void on_access(const AccessEvent& event) override {
    const ir::Instruction& instruction = event.actor.instruction();
    if (event.ranges.empty() || !transfers_data(instruction.operation)) return;
    const u32 number = owner_.index_.number_of(event.actor);
    if (is_global(event.ranges[0].address))
      return note_global(number, *event.actor.warp, event.ranges);
    if (event.kind == AccessKind::read) return read(number, event.ranges[0].address);
    for (const Range& range : event.ranges) write(number, range.address, range.bytes);
  }

  void on_product(const ProductEvent& event) override {
    const auto* const* fixed = std::get_if<const ref::Variant*>(&event.actor.instruction().form);
    if (event.tensor_core == nullptr && fixed == nullptr) return;
    const ref::Variant& variant = fixed != nullptr ? **fixed : event.tensor_core->variant();
    const auto note = [&](const ref::SharedOperand& operand, Format format) {
      const u32 chunk = operand.chunk_address(operand.first_line, 0);
      const u32* writer =
          writer_of(window_of(Space::shared) + in_cta(chunk, event.actor.warp->cta().rank));
      if (writer != nullptr && *writer != kNobody) sample_.factors.emplace(*writer, format);
    };
    if (event.a) note(*event.a, variant.a);
    note(event.b, variant.b);
    if (event.tensor_core != nullptr) sample_.tmem_accumulator = variant.d;
  }

 private:
  static constexpr u32 kNobody = ~u32{0};

  u32* writer_of(u64 address) {
    const u64 offset = address - window_of(Space::shared);
    const u64 rank = offset >> kRankShift;
    const u64 word = in_cta(offset, 0) / 4;
    return rank < writers_.size() && word < writers_[rank].size() ? &writers_[rank][word] : nullptr;
  }

  void write(u32 number, u64 address, u64 bytes) {
    for (u64 at = 0; at < bytes; at += 4) {
      if (u32* writer = writer_of(address + at)) *writer = number;
    }
  }

  void read(u32 number, u64 address) {
    if (const u32* writer = writer_of(address); writer != nullptr && *writer != kNobody)
      sample_.through_shared.emplace(*writer, number);
  }

  void note_global(u32 number, const Warp& warp, std::span<const Range> ranges) {
    if (!is_first_) return;
    const auto add_to = [&](Sample::Runs& runs) {
      for (const Range& range : ranges) add_run(runs, range.address, range.address + range.bytes);
    };
    add_to(sample_.footprint);
    if (warp.cta().rank != 0 || !visited_.emplace(number, &warp).second) return;
    if (!sample_.first_accesses_of_warp.contains(number))
      add_to(sample_.first_accesses_of_warp[number]);
    add_to(sample_.first_accesses_of_cta[number]);
  }

  Sampling& owner_;
  bool is_first_;
  /// The instruction that last wrote each word of each CTA's shared memory.
  std::vector<std::vector<u32>> writers_;
  std::set<std::pair<u32, const Warp*>> visited_;
  Sample sample_;
};

std::unique_ptr<Listener> Sampling::make_listener(Cluster& cluster) {
  const u64 last = volume(cluster.grid().geometry.clusters()) - 1;
  if (cluster.index() != 0 && cluster.index() != last) return nullptr;
  return std::make_unique<Watcher>(*this, cluster);
}

}  // namespace tcsim::sim
