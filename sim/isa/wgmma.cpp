// wgmma. What it computes is in ref/.
#include "ref/mma/wgmma.h"
#include "sim/isa/lanewise.h"
#include "sim/isa/memory_modifiers.h"
#include "sim/isa/mma.h"
#include "sim/isa/shared_operand.h"

namespace tcsim::sim {
namespace {

using WgmmaOperands = ref::WarpgroupMma::Operands;

/// Lets the warps of a warpgroup share each decoded B operand while they complete their products
/// together.
class Sharing {
 public:
  Sharing() {
    thread_local ref::WarpgroupMma::OperandCache operands;
    operands.clear();
    kept = &operands;
  }
  Sharing(const Sharing&) = delete;
  Sharing& operator=(const Sharing&) = delete;
  ~Sharing() { kept = nullptr; }

  static inline thread_local ref::WarpgroupMma::OperandCache* kept = nullptr;
};

/// An instruction and its accumulators.
struct Accumulator {
  std::shared_ptr<const ref::WarpgroupMma> mma;
  std::vector<Slot> d;

  bool operator==(const Accumulator&) const = default;
};

/// Consecutive wgmma instructions of one commit group with the same accumulators. They run as one
/// product.
class Chain final : public AsyncOperation {
 public:
  Chain(Warp& warp, const Accumulator& target, bool accumulates)
      : AsyncOperation(warp, kAllLanes, AsyncUnit::product),
        target_(target),
        accumulates_(accumulates) {
    steps_.reserve(4);
  }

  const Accumulator& target() const { return target_; }
  bool has_room() const { return stage() == AsyncStage::issued && steps_.size() < kMostSteps; }
  WgmmaOperands& add_step() { return steps_.emplace_back(); }

 private:
  static constexpr std::size_t kMostSteps = 16;

  void read_sources() override {
    tile_ = warp().cluster().tiles.take();
    target_.mma->gather(steps_, warp().cta().shared.data(), *tile_, Sharing::kept);
  }

  void complete() override {
    std::vector<u32*> words;
    words.reserve(target_.d.size());
    for (const Slot slot : target_.d) words.push_back(warp()[slot].data());
    target_.mma->finish(*tile_, words, accumulates_);
    warp().cluster().tiles.give_back(std::move(tile_));
  }

  const Accumulator& target_;
  bool accumulates_;
  std::vector<WgmmaOperands> steps_;
  std::unique_ptr<ref::Tile<u32>> tile_;
};

/// The uncommitted chain that a wgmma can join without being reordered past a wgmma that it depends
/// on, or null.
Chain* open_chain(Warp& warp, const Accumulator& target) {
  const AsyncQueue& queue = warp.async.queue(AsyncUnit::product);
  for (auto entry = queue.entries().rbegin();
       entry != queue.entries().rend() && !queue.is_committed(*entry); ++entry) {
    auto& chain = static_cast<Chain&>(*entry->operation);
    if (chain.target() == target) return chain.has_room() ? &chain : nullptr;
    const auto [least, most] =
        std::minmax_element(chain.target().d.begin(), chain.target().d.end());
    if (std::any_of(target.d.begin(), target.d.end(), [low = *least, high = *most](Slot slot) {
          return low <= slot && slot <= high;
        }))
      break;
  }
  return nullptr;
}

/// The warps of a warpgroup must issue the same wgmmas with the same descriptors, and commit them
/// alike.
void compare_with_warpgroup(Warp& warp, u64 a = 0, u64 b = 0) {
  const WarpgroupLog::Entry own{warp.actor(kAllLanes), {a, b}};
  const WarpgroupLog::Entry first = warp.cta().products.add(own);
  if (!first.has_opcode_of(own))
    warp.cluster().report("divergence/wgmma-instruction", "",
                          {site_of(own.actor), site_of(first.actor)});
  if (first.operands == own.operands) return;
  const std::size_t which = first.operands[0] != a ? 0 : 1;
  warp.cluster().report(
      "divergence/wgmma-descriptor",
      fmt::format("{}'s descriptor differs between the warps of a warpgroup", "AB"[which]),
      {site_of(own.actor), site_of(first.actor)});
}

/// A descriptor operand. The chip reads it from one lane, so lanes that differ are reported.
u64 uniform_descriptor(const Warp& warp, Slot slot) {
  if (slot == kNoSlot) return 0;
  const Lanes& low = warp[slot];
  const Lanes& high = warp[slot + 1];
  u32 differing = 0;
  for (int lane = 0; lane < kWarpSize; ++lane)
    differing |= (low[lane] ^ low[0]) | (high[lane] ^ high[0]);
  if (differing != 0) {
    warp.report("divergence/wgmma-descriptor", kAllLanes,
                "the lanes of a warp give a wgmma different descriptors");
  }
  return warp.read(slot, 2, 0);
}

struct WgmmaBody {
  Accumulator target;
  const EvidenceUse* evidence = nullptr;
  std::vector<Slot> a_registers;
  Slot a = kNoSlot;
  Slot b = kNoSlot;
  Slot metadata = kNoSlot;
  Slot accumulates = kNoSlot;
  int selector = 0;
  bool negate = false;
  bool transpose_a = false;
  bool transpose_b = false;

  void operator()(Warp& warp, LaneMask /*lanes*/) const {
    if (volume(warp.grid().geometry.block) < round_up(warp.index() + 1, 4) * u64{kWarpSize}) {
      warp.fault("divergence/partial-warpgroup", kAllLanes);
    }
    if (warp.checks())
      compare_with_warpgroup(warp, uniform_descriptor(warp, a), uniform_descriptor(warp, b));
    evidence->mark();
    const bool adds = warp[accumulates][0] != 0;
    Chain* chain = adds ? open_chain(warp, target) : nullptr;
    if (chain == nullptr) {
      auto fresh = std::make_unique<Chain>(warp, target, adds);
      chain = fresh.get();
      warp.async.issue(std::move(fresh));
    }
    Actor actor = warp.actor(kAllLanes);
    actor.async_id = chain->actor().async_id;
    actor.unit = AsyncUnit::product;
    WgmmaOperands& step = chain->add_step();
    describe(warp, actor, step);
    if (Listener* inspector = warp.cluster().inspector())
      inspector->on_product({actor, step.a, step.b, adds});
    if (Listener* listener = warp.cluster().listener())
      listener->on_registers({actor, a_registers, target.d});
  }

  void describe(Warp& warp, const Actor& actor, WgmmaOperands& step) const {
    const ref::WarpgroupMma& mma = *target.mma;
    if (a != kNoSlot) {
      step.a = mma.a_operand(warp.read(a, 2, 0), transpose_a, warp.index() % 4);
      begin_operand_read(actor, warp.cta(), *step.a, "A");
    }
    step.a_registers.reserve(a_registers.size());
    for (const Slot slot : a_registers) step.a_registers.push_back(warp[slot]);
    step.b = mma.b_operand(warp.read(b, 2, 0), transpose_b);
    begin_operand_read(actor, warp.cta(), step.b, "B");
    step.negate = negate;
    if (metadata == kNoSlot) return;
    step.metadata.assign(warp[metadata].begin(), warp[metadata].end());
    step.selector = selector;
    check_metadata(warp, mma.model(), step.metadata.data(), selector, [&](ref::Cell cell) {
      return mma.element_of_a(step, warp.cta().shared.data(), cell);
    });
  }
};

void take_warpgroup(Decoder& d) {
  d.require(ref::kHopperOnly);
  d.take_one("sync");
  d.take_one("aligned");
}

bool take_negation(Decoder& d, std::size_t index) {
  const s64 scale = d.immediate(index, -1, 1);
  if (scale == 0) bad_input("operand {} is 0, but must be 1 or -1", index + 1);
  return scale < 0;
}

void wgmma(Decoder& d) {
  take_warpgroup(d);
  d.take_all();
  WgmmaBody op;
  op.target.mma =
      d.cached<ref::WarpgroupMma>(d.opcode(), [&] { return ref::WarpgroupMma(model_of(d)); });
  const ref::WarpModel& model = op.target.mma->model();
  const ref::Variant& variant = model.variant;
  d.record().form = &variant;
  d.accesses(AccessKind::read, Space::shared, 0, Proxy::async);
  op.evidence = &d.evidence(ref::evidence_of(variant, d.arch()));
  op.target.d = d.async_words(0, model.d.registers(), Decoder::Role::accumulator);
  if (d.operand(1).kind == ptx::Operand::Kind::vector) {
    op.a_registers = d.async_words(1, model.a.registers(), Decoder::Role::source);
  } else {
    op.a = d.source(1, kB64);
  }
  op.b = d.source(2, kB64);
  std::size_t next = 3;
  if (variant.is_sparse()) {
    op.metadata = d.source(next++, kB32);
    op.selector = static_cast<int>(d.immediate(next++, 0, ref::selector_count(variant) - 1));
  }
  op.accumulates = d.source(next++, kPredicate);
  if (ref::info(variant.a).is_float()) {
    op.negate = take_negation(d, next) != take_negation(d, next + 1);
    next += 2;
  }
  if (ref::info(variant.a).bits == 16) {
    op.transpose_a = op.a != kNoSlot && d.immediate(next++, 0, 1) != 0;
    op.transpose_b = d.immediate(next, 0, 1) != 0;
  }
  d.emit(std::move(op), Flow::aligned);
}

/// wgmma.fence orders accesses to registers. tcsim keeps those in order anyway, so the fence only
/// tells the checker.
void wgmma_fence(Decoder& d) {
  take_warpgroup(d);
  d.emit([](Warp& warp, LaneMask lanes) { warp.announce(SyncKind::register_fence, lanes); },
         Flow::aligned);
}

void commit_wgmma_group(Decoder& d) {
  take_warpgroup(d);
  d.emit(
      [](Warp& warp, LaneMask lanes) {
        if (warp.checks()) compare_with_warpgroup(warp);
        warp.async.commit_group(AsyncUnit::product, lanes);
        ++warp.cta().commits.phase;
      },
      Flow::aligned);
}

/// A wgmma completes for its four warps at once: kernels let one of them release the stage for all.
void wait_for_warpgroup(Warp& warp, LaneMask lanes, u32 newest) {
  const u32 commits = warp.async.queue(AsyncUnit::product).commits();
  const u32 due = commits - std::min(commits, newest);
  const int first = warp.index() / 4 * 4;
  const int end =
      std::min<int>(first + 4, ceil_div<u64>(volume(warp.grid().geometry.block), kWarpSize));
  const auto queue_of = [&](int index) -> AsyncQueue& {
    return warp.cluster().warp_of(warp.cta(), index).async.queue(AsyncUnit::product);
  };
  for (int index = first; index < end; ++index) {
    if (queue_of(index).commits() < due) return warp.retry(lanes, warp.cta().commits);
  }
  const Sharing sharing;
  for (int index = first; index < end; ++index)
    queue_of(index).wait(lanes, queue_of(index).commits() - due, AsyncStage::completed);
  warp.async.wait_for_groups(AsyncUnit::product, lanes, newest);
}

void wait_for_wgmma_groups(Decoder& d) {
  take_warpgroup(d);
  d.emit([newest = take_group_count(d)](
             Warp& warp, LaneMask lanes) { wait_for_warpgroup(warp, lanes, newest); },
         Flow::aligned_control);
}

}  // namespace

void add_wgmma_instructions(InstructionSet& set) {
  set.add("wgmma.mma_async", wgmma, Operation::wgmma);
  set.add("wgmma.fence", wgmma_fence, Operation::async_control);
  set.add("wgmma.commit_group", commit_wgmma_group, Operation::async_control);
  set.add("wgmma.wait_group", wait_for_wgmma_groups, Operation::async_control);
}

}  // namespace tcsim::sim
