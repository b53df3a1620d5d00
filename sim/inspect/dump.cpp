#include "sim/inspect/dump.h"

#include "sim/inspect/observed_launch.h"
#include "sim/inspect/product_view.h"

namespace tcsim::sim {
namespace {

class Dumper final : public Observer {
 public:
  Dumper(const DumpPoint& point, const ir::Instruction& instruction, Dump& dump)
      : point_(point), instruction_(instruction), warp_(point.warp), dump_(dump) {}

  void on_product(const ProductEvent& event) override {
    if (!step_ || event.actor.op->instruction != &instruction_ ||
        event.actor.warp->cluster().index_of(*event.actor.warp) != step_->warp)
      return;
    step_->add(event);
    finish(*event.actor.warp, *step_);
  }

 private:
  void observe(const StepEvent& event) override {
    const Warp& warp = event.warp;
    if (step_ || event.actor.op->instruction != &instruction_ || warp.cta().id != point_.cta)
      return;
    if (warp.index() != warp_.value_or(warp.index())) return;
    warp_ = warp.index();
    if (++visits_ < point_.visit) return;
    dump_.site = site_of(event.actor, fmt::format("visit {}", visits_));
    const Step& step = step_.emplace(event);
    if (!one_of(instruction_.operation, {Operation::wgmma, Operation::tcgen05_mma}))
      finish(warp, step);
  }

  [[noreturn]] void finish(const Warp& warp, const Step& step) {
    step.is_product() ? add_matrices(warp, step) : add_registers(warp, step);
    const Cta& cta = warp.cta();
    Array shared({'u', 1}, {ceil_div<std::size_t>(cta.shared.size(), 128), 128});
    std::ranges::copy(cta.shared, shared.bytes().begin());
    dump_.memories.push_back({"shared", std::move(shared)});
    if (!cta.tmem.contents().empty()) dump_.memories.push_back({"tmem", cta.tmem.snapshot()});
    throw Done{};
  }

  void add_registers(const Warp& warp, const Step& step) {
    for (std::size_t operand = 0; operand < step.instruction().operand_count; ++operand) {
      std::vector<u32> words;
      for (int lane = 0; lane < kWarpSize; ++lane) {
        for (const ir::Operand& item : step.instruction().operand(operand)) {
          if (!item.is_register() || item.role == ir::Operand::Role::address) continue;
          for (int bit = 0; bit < item.bits; bit += 32)
            words.push_back(warp[item.slot + bit / 32][lane] & low_bits(item.bits));
        }
      }
      if (!words.empty())
        dump_.operands.push_back({fmt::format("operand{}", operand + 1),
                                  Array::of(words, {kWarpSize, words.size() / kWarpSize})});
    }
  }

  void add_matrices(const Warp& warp, const Step& step) {
    const ProductView view(step, warp.program().arch);
    const ref::Variant& v = view.variant();
    const int rows = v.unit == ref::Unit::wgmma ? 16 : v.shape.m;
    const int first = v.unit == ref::Unit::wgmma ? warp.index() % 4 * 16 : 0;
    const auto add = [&](std::string name, ref::Cell extent, Format format, auto find) {
      std::vector<double> values;
      for (int i = 0; i < extent.row * extent.col; ++i) {
        const ProductView::Found place = find(i / extent.col, i % extent.col);
        values.push_back(
            place ? decode(format, read_place(warp.cluster(), *place, ref::info(format).bits)) : 0);
      }
      dump_.operands.push_back(
          {std::move(name), Array::of(values, {static_cast<std::size_t>(extent.row),
                                               static_cast<std::size_t>(extent.col)})});
    };
    add("A", {rows, v.stored_k()}, v.a, [&](int row, int k) { return view.a(first + row, k); });
    add("B", {v.shape.k, v.shape.n}, v.b, [&](int k, int col) { return view.b(k, col); });
    add("C", {rows, v.shape.n}, v.c, [&](int row, int col) { return view.c({first + row, col}); });
    if (v.scaling.count == 0) return;
    add("SFA", {rows, v.scaling.count}, v.scaling.format, [&](int row, int block) {
      return view.scale(true, {row, 0}, block);
    });
    add("SFB", {v.scaling.count, v.shape.n}, v.scaling.format, [&](int block, int col) {
      return view.scale(false, {0, col}, block);
    });
  }

  const DumpPoint& point_;
  const ir::Instruction& instruction_;
  std::optional<int> warp_;
  Dump& dump_;
  int visits_ = 0;
  std::optional<Step> step_;
};

/// The first MMA on a line, or else the line's first instruction.
const ir::Instruction& find_instruction(const Program& program, const std::string& line) {
  const ir::Instruction* first = nullptr;
  for (const ir::Function& function : program.functions) {
    for (const ir::Instruction& each : function.instructions) {
      if (std::to_string(each.line) != line && program.module->source_of(each.location) != line)
        continue;
      if (each.is_product()) return each;
      if (first == nullptr) first = &each;
    }
  }
  if (first == nullptr) bad_input("the kernel has no instruction at '{}'", line);
  return *first;
}

}  // namespace

Dump dump(const Launch& launch, const RunOptions& options, const DumpPoint& point) {
  ObservedLaunch replay(launch, options);
  const ir::Instruction& instruction = find_instruction(replay.program(), point.line);
  const Geometry& geometry = replay.geometry();
  u64 cluster = 0;
  for (std::size_t axis = 3; axis-- > 0;)
    cluster =
        cluster * geometry.clusters().at(axis) + point.cta.at(axis) / geometry.cluster.at(axis);
  Dump found;
  replay.observe(cluster,
                 [&](Cluster&) { return std::make_unique<Dumper>(point, instruction, found); });
  if (found.memories.empty()) {
    bad_input("{} of CTA {} does not reach ptx {} {} time{}",
              point.warp ? fmt::format("warp {}", *point.warp) : "a warp", to_string(point.cta),
              instruction.line, point.visit, point.visit == 1 ? "" : "s");
  }
  return found;
}

}  // namespace tcsim::sim
