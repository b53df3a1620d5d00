// Into and out of TMEM: tcgen05.ld and st with their waits, cp and shift.
#include <numeric>

#include "ref/mma/instruction_descriptor.h"
#include "ref/mma/route.h"
#include "sim/isa/reduction_step.h"
#include "sim/isa/shared_operand.h"
#include "sim/isa/sparse.h"
#include "sim/isa/tcgen05.h"

namespace tcsim::sim {
namespace {

/// The registers of a tcgen05.ld or st, and the TMEM cells that they map to.
class TmemTransfer {
 public:
  /// `split_index` is the position of the offset operand, which only the .16x32bx2 shape has.
  TmemTransfer(Decoder& d, std::string_view packing, std::size_t address_index,
               std::size_t split_index)
      : address_(d, address_index),
        fragment_(take_fragment(d, packing, split_index)),
        route_(fragment_, ref::tmem_index) {
    const ref::Cell last = fragment_.cell(splits() ? 15 : kWarpSize - 1, fragment_.values() - 1);
    lanes_ = last.row + 1;
    columns_ = last.col + 1;
  }

  const ref::Fragment& fragment() const { return fragment_; }
  const ref::Route& route() const { return route_; }
  bool splits() const { return splits_; }

  /// The first cell, which must be the same for every lane and within the warp's reach.
  ref::Cell locate(Warp& warp) const {
    ref::Cell cell = address_.in(warp, 0);
    for (int lane = 1; lane < kWarpSize; ++lane) {
      if (address_.in(warp, lane) != cell)
        warp.fault("divergence/operand", 1 | lane_bit(lane), "lanes give different TMEM addresses");
    }
    const int own = warp.index() % 4 * 32;
    if (cell.row / ref::kTmemLanes == 1 && warp.cta().rank % 2 == 1 &&
        warp.cta().tmem.pair_allocations.arrivals != 0) {
      warp.report("protocol/tmem-lane-of-peer", kAllLanes);
      cell.row -= ref::kTmemLanes;
    }
    if (cell.row < 32 && own != 0) {
      report(warp.actor(kAllLanes), "protocol/tmem-lane-zero");
      cell.row += own;
    }
    if (cell.row < own || cell.row + lanes_ > own + 32) {
      warp.fault(
          "protocol/tmem-lanes", kAllLanes,
          fmt::format("the address names TMEM lanes {}-{}, but this warp can reach only {}-{}",
                      cell.row, cell.row + lanes_ - 1, own, own + 31),
          "the lane field, from bit 16, is 32 times the warp's number in its warpgroup");
    }
    return cell;
  }

  /// The areas that are accessed. The second is empty except for the .16x32bx2 shape.
  std::array<TmemArea, 2> areas(ref::Cell cell) const {
    const auto groups =
        static_cast<u32>(low_bits(ceil_div(cell.row + lanes_, 16)) & ~low_bits(cell.row / 16));
    return {{{groups, cell.col, columns_},
             {splits() ? groups : 0, cell.col + fragment_.lane_steps[4].col, columns_}}};
  }

  /// Checks the access, and returns its first cell.
  u32* begin(Warp& warp, const Actor& actor, AccessKind kind, ref::Cell cell) const {
    TensorMemory& tmem = warp.cta().tmem;
    const auto [first, second] = areas(cell);
    if (fragment_.element_bits == 16) {
      check_tmem_column(actor, "the 16-bit data", first.column, 2);
      if (splits())
        check_tmem_column(actor, "the second half of the 16-bit data", second.column, 2);
    }
    tmem.begin_access(actor, warp.cta().rank, kind, first, "the data");
    if (splits()) tmem.begin_access(actor, warp.cta().rank, kind, second, "the second half");
    return tmem.cells() + ref::tmem_index(cell);
  }

  /// Tells an inspector where the values go.
  void announce(const Actor& actor, ref::Cell cell, std::span<const int> kept_columns = {}) const {
    if (Listener* inspector = actor.warp->cluster().inspector())
      inspector->on_tmem({actor, fragment_, cell, kept_columns});
  }

 private:
  ref::Fragment take_fragment(Decoder& d, std::string_view packing, std::size_t split_index) {
    d.require(ref::kDatacenterBlackwell);
    d.take_one("sync");
    d.take_one("aligned");
    const std::string_view shape =
        d.take_one(packing.empty() ? "32x32b 16x32bx2" : "32x32b 16x32bx2 16x64b 16x128b 16x256b");
    const int repeats =
        std::stoi(std::string(d.take_one("x1 x2 x4 x8 x16 x32 x64 x128").substr(1)));
    splits_ = shape == "16x32bx2";
    const auto split = static_cast<int>(
        splits_ ? d.immediate(split_index, 0, ref::chip(d.arch()).tmem_columns()) : 0);
    ref::Fragment fragment = ref::tmem_fragment(shape, repeats, d.take(packing), split);
    if (fragment.words() > 128) bad_input("it would take more than 128 registers");
    return fragment;
  }

  TmemOperand address_;
  bool splits_ = false;
  ref::Fragment fragment_;
  ref::Route route_;
  int lanes_ = 0;
  int columns_ = 0;
};

/// A tcgen05.ld. It reads TMEM at its issue, where a missing wait for an MMA shows most clearly.
class Load final : public AsyncOperation {
 public:
  explicit Load(Warp& warp) : AsyncOperation(warp, kAllLanes, AsyncUnit::tensor_load) {
    warp.async.has_unused_loads = true;
  }

 private:
  void read_sources() override {}
  void complete() override {}
};

class Store final : public AsyncOperation {
 public:
  Store(Warp& warp, const TmemTransfer& transfer, ref::Cell cell, const std::vector<Slot>& slots)
      : AsyncOperation(warp, kAllLanes, AsyncUnit::tensor_store),
        route_(transfer.route()),
        first_(transfer.begin(warp, actor(), AccessKind::write, cell)) {
    transfer.announce(actor(), cell);
    values_.reserve(slots.size());
    for (const Slot slot : slots) values_.push_back(warp[slot]);
    std::vector<TmemArea>& unawaited = warp.cta().tmem.unawaited_stores[warp.index()];
    for (const TmemArea& area : transfer.areas(cell)) {
      if (!contains(unawaited, area)) unawaited.push_back(area);
    }
  }

 private:
  void read_sources() override {}
  void complete() override {
    std::vector<const u32*> words(values_.size());
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = values_[i].data();
    route_.gather(words, first_);
  }

  const ref::Route& route_;
  u32* first_;
  std::vector<Lanes> values_;
};

void wait_for_loads(Warp& warp) { warp.async.wait_for_all(AsyncUnit::tensor_load, kAllLanes); }

void wait_for_stores(Warp& warp) {
  warp.cta().tmem.unawaited_stores[warp.index()].clear();
  warp.async.wait_for_all(AsyncUnit::tensor_store, kAllLanes);
}

/// The ISA asks for a wait between a warp's store and its load of the same cells. CUTLASS's
/// stream-K kernels have none, so such a load completes the stores first, with a warning.
void await_own_stores(Warp& warp, const std::array<TmemArea, 2>& loaded) {
  const auto is_loaded = [&](const TmemArea& area) {
    return area.overlaps(loaded[0]) || area.overlaps(loaded[1]);
  };
  if (std::ranges::none_of(warp.cta().tmem.unawaited_stores[warp.index()], is_loaded)) return;
  report(warp.actor(kAllLanes), "race/tmem-load-after-own-store");
  wait_for_stores(warp);
}

/// Emits a tcgen05.ld. `deliver(warp, actor, cell, first)` writes the registers, given the address
/// and a pointer to its cell.
template <class Deliver>
void emit_load(Decoder& d, const TmemTransfer& transfer, Deliver deliver) {
  d.accesses(AccessKind::read, Space::generic, 0, Proxy::tmem);
  d.emit(
      [transfer, deliver](Warp& warp, LaneMask) {
        const ref::Cell cell = transfer.locate(warp);
        await_own_stores(warp, transfer.areas(cell));
        auto load = std::make_unique<Load>(warp);
        deliver(warp, load->actor(), cell,
                transfer.begin(warp, load->actor(), AccessKind::read, cell));
        warp.async.issue(std::move(load));
      },
      Flow::aligned);
}

void emit_row_reduction(Decoder& d, const std::vector<Slot>& slots) {
  d.require({101, 110, "af"});
  const std::string_view operation = d.take_one("min max");
  const Type t = d.type("u32 s32 f32");
  if (slots.size() < 2) bad_input("a reduction needs at least .x2");
  const auto combine = take_reduction_step(d, operation, t);
  d.emit([=, result = d.destination(1, t)](Warp& warp, LaneMask) {
    for (int lane = 0; lane < kWarpSize; ++lane) {
      u64 total = warp[slots[0]][lane];
      for (const Slot slot : slots) total = combine(total, warp[slot][lane]);
      warp[result][lane] = static_cast<u32>(total);
    }
  });
}

/// tcgen05.ld.spcompress, which keeps two of each four columns, and with .red also reduces all
/// four.
void compressing_load(Decoder& d, bool reduces) {
  d.require(ref::kRubinOnly);
  if (!d.has("32x32b")) d.take_one("32x32b");
  const TmemTransfer transfer(d, "", reduces ? 3 : 2, 0);
  const int columns = transfer.fragment().words();
  if (columns < 4) bad_input("a compression needs at least .x4");
  d.take_one("sp::2:4");
  d.take_one("b2");
  const std::string_view operation = d.take_one("min max");
  const Type t = d.type("f32");
  const ref::Selection selection{Format::f32, operation == "min",
                                 reduces ? d.has("abs") : d.take("abs")};
  const CompressedVector result{d.async_words(0, ceil_div(columns, 32), Decoder::Role::destination),
                                d.async_words(1, columns / 2, Decoder::Role::destination)};
  const auto combine = reduces ? std::optional(take_reduction_step(d, operation, t)) : std::nullopt;
  const Slot total = reduces ? d.destination(2, t) : kNoSlot;
  emit_load(d, transfer, [=](Warp& warp, const Actor& actor, ref::Cell cell, const u32* first) {
    std::vector<int> kept;
    for (int lane = 0; lane < kWarpSize; ++lane) {
      const std::span row(first + ref::tmem_index(ref::down(lane)), columns);
      std::ranges::copy(result.write(warp, lane, selection, row), std::back_inserter(kept));
      if (combine)
        warp[total][lane] = std::accumulate(row.begin(), row.end(), u64{row[0]}, *combine);
    }
    transfer.announce(actor, cell, kept);
  });
}

void tmem_load(Decoder& d) {
  const bool reduces = d.take("red");
  if (d.take("spcompress")) return compressing_load(d, reduces);
  const TmemTransfer transfer(d, reduces ? "" : "pack::16b", reduces ? 2 : 1, reduces ? 3 : 2);
  const std::vector<Slot> slots =
      d.async_words(0, transfer.fragment().words(), Decoder::Role::destination);
  emit_load(d, transfer, [=](Warp& warp, const Actor& actor, ref::Cell cell, const u32* first) {
    transfer.announce(actor, cell);
    std::vector<u32*> words(slots.size());
    for (std::size_t i = 0; i < slots.size(); ++i) words[i] = warp[slots[i]].data();
    transfer.route().scatter(first, words);
  });
  if (reduces) return emit_row_reduction(d, slots);
  d.type("b32");
}

void tmem_store(Decoder& d) {
  const TmemTransfer transfer(d, "unpack::16b", 0, 1);
  d.accesses(AccessKind::write, Space::generic, 0, Proxy::tmem);
  const std::vector<Slot> slots =
      d.source_words(transfer.splits() ? 2 : 1, transfer.fragment().words(), d.type("b32"));
  d.emit(
      [transfer, slots](Warp& warp, LaneMask) {
        warp.async.issue(std::make_unique<Store>(warp, transfer, transfer.locate(warp), slots));
      },
      Flow::aligned);
}

template <void (*kWait)(Warp&)>
void wait_for_tmem(Decoder& d) {
  d.require(ref::kDatacenterBlackwell);
  d.take_one("sync");
  d.take_one("aligned");
  d.emit([](Warp& warp, LaneMask) { kWait(warp); }, Flow::aligned);
}

/// A tcgen05.cp. In a pair, each CTA copies its own shared memory to its own TMEM.
class Copy final : public PipelinedOperation {
 public:
  Copy(Warp& warp, int lane, int cta_group, const ref::TmemCopyShape& shape,
       const ref::SharedOperand& from, ref::Cell to)
      : PipelinedOperation(warp, lane, cta_group), shape_(shape), from_(from), to_(to) {
    if (to.row >= (shape.rows == 4 ? 32 : 1))
      warp.fault("protocol/tmem-lanes", lane_bit(lane),
                 fmt::format("a copy of .{} cannot start at TMEM lane {}", shape.shape, to.row));
    check_tmem_column(actor(), "the destination", to.col, ref::kMatrixAlignment);
    const u32 groups = shape.rows == 4 ? 0x55 << to.row / 16 : 0xff;
    for (const Cta* cta : ctas()) {
      begin_operand_read(actor(), *cta, from, "the source");
      cta->tmem.begin_access(actor(), cta->rank, AccessKind::write,
                             {groups, to.col, shape.bytes / 4}, "the destination");
      if (Listener* inspector = warp.cluster().inspector()) announce_pieces(*inspector, *cta);
    }
  }

 private:
  void announce_pieces(Listener& inspector, const Cta& cta) const {
    std::vector<CopyEvent::Piece> pieces;
    const int step = from_.bits == 8 ? 16 : 1;
    for (int lane = 0; lane < ref::kTmemLanes; ++lane) {
      for (int byte = 0; shape_.row_of(lane) >= 0 && byte < shape_.bytes; byte += step) {
        pieces.push_back(
            {cell_address(cta.rank, ref::tmem_index(to_ + ref::Cell::down(lane))) + byte,
             window_of(Space::shared) + cta.shared_base() +
                 from_.bit_address(shape_.row_of(lane), byte) / 8,
             static_cast<u32>(step)});
      }
    }
    inspector.on_copy({actor(), pieces});
  }

  void complete() override {
    ref::Panel<u32> rows;
    rows.resize(shape_.rows, shape_.bytes);
    for (Cta* cta : ctas()) {
      from_.gather(cta->shared.data(), rows, 0, 0, 0);
      for (int lane = 0; lane < ref::kTmemLanes; ++lane) {
        const int row = shape_.row_of(lane);
        if (row < 0) continue;
        auto* bytes =
            reinterpret_cast<u8*>(cta->tmem.cells() + ref::tmem_index(to_ + ref::Cell::down(lane)));
        for (int i = 0; i < shape_.bytes; ++i)
          bytes[i] = static_cast<u8>(rows(row, i) << (from_.bits == 4 ? 2 : 0));
      }
    }
  }

  const ref::TmemCopyShape& shape_;
  ref::SharedOperand from_;
  ref::Cell to_;
};

void tmem_copy(Decoder& d) {
  const int cta_group = take_cta_group(d);
  d.accesses(AccessKind::write, Space::generic, 0, Proxy::tmem);
  const std::string_view name = d.take_one("128x256b 128x128b 4x256b 64x128b 32x128b");
  const std::string_view multicast = d.take_any("warpx2::02_13 warpx2::01_23 warpx4");
  const auto shapes = ref::tmem_copy_shapes();
  const auto shape = std::find_if(shapes.begin(), shapes.end(), [&](const auto& each) {
    return each.shape == name && each.multicast == multicast;
  });
  if (shape == shapes.end())
    bad_input(".64x128b needs a .warpx2, .32x128b needs .warpx4, and no other shape has either");
  const int bits = d.take("b8x16") ? d.take_one("b6x16_p32 b4x16_p64")[1] - '0' : 8;
  d.emit([=, to = TmemOperand(d, 0), descriptor = d.source(1, kB64)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      const u64 word = read_matrix_descriptor(warp, descriptor, lane);
      const auto fields = or_protocol_fault(warp, lane, [&] {
        return with_context([&] { return fmt::format("the descriptor {:#018x}", word); },
                            [&] {
                              const auto decoded =
                                  ref::MatrixDescriptor::from_tcgen05(word, warp.program().arch);
                              ref::check_tcgen05_operand(decoded, false, bits, warp.program().arch);
                              return decoded;
                            });
      });
      check_unused_bits(warp.actor(lane_bit(lane)), "the descriptor", word,
                        ref::MatrixDescriptor::unused_bits(warp.program().arch));
      const ref::SharedOperand from{fields, false, bits, 0, shape->rows, shape->bytes, 16};
      warp.async.issue(
          std::make_unique<Copy>(warp, lane, cta_group, *shape, from, to.in(warp, lane)));
    });
  });
}

class Shift final : public PipelinedOperation {
 public:
  Shift(Warp& warp, int lane, int cta_group, ref::Cell at)
      : PipelinedOperation(warp, lane, cta_group), column_(at.col) {
    if (at.row % 32 != 0)
      warp.fault(
          "misaligned/tmem-shift", lane_bit(lane),
          fmt::format("a shift starts at TMEM lane {}, which is not a multiple of 32", at.row));
    for (const Cta* cta : ctas())
      cta->tmem.begin_access(actor(), cta->rank, AccessKind::write, {0xff, column_, 8},
                             "the matrix");
  }

 private:
  void complete() override {
    for (Cta* cta : ctas()) shift_lanes(cta->tmem.cells(), column_);
  }

  int column_;
};

void tmem_shift(Decoder& d) {
  const int cta_group = take_cta_group(d);
  d.require({100, 110, "a"});
  d.take_one("down");
  d.accesses(AccessKind::write, Space::generic, 0, Proxy::tmem);
  d.emit([cta_group, at = TmemOperand(d, 0)](Warp& warp, LaneMask lanes) {
    for_lanes(lanes, [&](int lane) {
      warp.async.issue(std::make_unique<Shift>(warp, lane, cta_group, at.in(warp, lane)));
    });
  });
}

}  // namespace

void shift_lanes(u32* cells, int column) {
  for (int lane = 1; lane < ref::kTmemLanes; ++lane) {
    if (lane % 32 != 0)
      std::copy_n(cells + ref::tmem_index({lane, column}), 8,
                  cells + ref::tmem_index({lane - 1, column}));
  }
}

void add_tcgen05_move_instructions(InstructionSet& set) {
  set.add("tcgen05.ld", tmem_load, Operation::tmem_load);
  set.add("tcgen05.st", tmem_store, Operation::tmem_store);
  set.add("tcgen05.wait::ld", wait_for_tmem<wait_for_loads>, Operation::async_control);
  set.add("tcgen05.wait::st", wait_for_tmem<wait_for_stores>, Operation::async_control);
  set.add("tcgen05.cp", tmem_copy, Operation::tmem_copy);
  set.add("tcgen05.shift", tmem_shift, Operation::tmem_shift);
}

}  // namespace tcsim::sim
