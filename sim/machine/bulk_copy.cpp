#include "sim/machine/bulk_copy.h"

#include "sim/machine/region.h"

namespace tcsim::sim {
namespace {

class BulkCopy final : public AsyncOperation {
 public:
  BulkCopy(Warp& warp, LaneMask lanes, BulkTransfer transfer)
      : AsyncOperation(
            warp, lanes,
            transfer.places[0].barrier != nullptr ? AsyncUnit::signalling : AsyncUnit::bulk_group),
        transfer_(std::move(transfer)) {
    if (transfer_.map != 0)
      announce(AccessKind::read, Proxy::tensor_map, std::array{Range{transfer_.map, 128}},
               first_mbarrier());
    if (transfer_.has_undefined_ends) note_undefined_ends(std::countr_zero(lanes));
    locate_rows(std::countr_zero(lanes));
    locate_tiles(std::countr_zero(lanes));
    if (Listener* inspector = warp.cluster().inspector()) announce_pieces(*inspector);
  }

 private:
  bool loads() const { return unit() == AsyncUnit::signalling; }
  u64 first_mbarrier() const { return loads() ? transfer_.places[0].barrier->address() : 0; }
  u64 distance() const {
    return transfer_.plan.rows.empty() ? 0 : transfer_.plan.rows[0].address - transfer_.tile + 1;
  }
  AccessKind destination_kind() const {
    return transfer_.reduction ? AccessKind::atomic : AccessKind::write;
  }

  /// Appends the ranges of a row that are stored, which with .cp_mask are only the selected bytes.
  void add_stored(std::vector<Range>& ranges, const Range& row) const {
    if (transfer_.byte_mask == 0xffff) return add_range(ranges, row);
    for (u64 at = 0; at < row.bytes; ++at) {
      if ((transfer_.byte_mask >> at % 16 & 1) != 0)
        add_range(ranges, {row.address + at, 1, row.lane});
    }
  }

  /// A load may read on to the end of its allocation's last 512 bytes, which a card always maps.
  /// Those bytes are undefined, and the row is shortened so that they are filled in.
  void trim_overrun(ref::CopyPlan::Row& row, int lane) {
    constexpr u64 kGranuleBytes = 512;
    const Allocation* allocation = warp().grid().memory.near(row.address);
    if (transfer_.rows_space != Space::global || allocation == nullptr || row.inside == 0) return;
    const u64 size = allocation->bytes.size();
    const u64 end = row.address + row.inside - allocation->address;
    if (row.address < allocation->address || end <= size ||
        allocation->address + end > round_up(allocation->address + size, kGranuleBytes))
      return;
    const auto beyond = static_cast<u32>(std::min<u64>(end - size, row.inside));
    row.inside -= beyond;
    const auto poison = warp().cluster().undefined_reads.note(actor(), [&] {
      return make_finding(
          "out-of-bounds/used-overrun",
          fmt::format(
              "a result depends on bytes that a copy reads past the end of {}, which has {} "
              "bytes",
              allocation->description, size),
          {site_of(warp().actor(lane_bit(lane)), fmt::format("up to offset {}", end - 1))});
    });
    const u64 at = rows_.size() * transfer_.plan.row_bytes() + row.skipped + row.inside;
    if (poison) undefined_.emplace_back(at, beyond, *poison);
  }

  void note_undefined_ends(int lane) {
    const auto poison = warp().cluster().undefined_reads.note(actor(), [&] {
      return make_finding("uninitialized/never-written",
                          "a result depends on bytes that a copy with .ignore_oob leaves undefined",
                          {site_of(warp().actor(lane_bit(lane)))});
    });
    if (!poison) return;
    const ref::CopyPlan::Row& row = transfer_.plan.rows[0];
    const u32 end = row.skipped + row.inside;
    undefined_.emplace_back(0, row.skipped, *poison);
    undefined_.emplace_back(end, transfer_.plan.row_bytes() - end, *poison);
  }

  void locate_rows(int lane) {
    const AccessKind kind = loads() ? AccessKind::read : destination_kind();
    std::vector<Range> ranges;
    rows_.reserve(transfer_.plan.rows.size());
    if (has_listener()) ranges.reserve(rows_.capacity());
    Region region;  // The region of the last row that locate() checked.
    for (ref::CopyPlan::Row& row : transfer_.plan.rows) {
      // The end of a store's last chunk may lie in the allocation's padding.
      if (!loads() && row.inside != 0)
        row.inside -= bytes_in_padding(warp().grid(), row.address, row.inside);
      if (loads() && !region.holds(row.address, row.inside)) trim_overrun(row, lane);
      if (row.inside == 0) {
        rows_.push_back(nullptr);
        continue;
      }
      if (!region.holds(row.address, row.inside) || (region.has_read_only && !loads())) {
        locate(warp(), lane, transfer_.rows_space, row.address, {kind, row.inside, 1});
        region = find_region(warp(), lane, transfer_.rows_space, row.address);
      }
      const u64 offset = row.address - region.address;
      rows_.push_back(region.bytes.data() + offset);
      if (has_listener()) add_stored(ranges, {region.generic + offset, row.inside, lane});
    }
    announce(kind, Proxy::async, ranges, first_mbarrier(), distance());
  }

  void locate_tiles(int lane) {
    const AccessKind kind = loads() ? destination_kind() : AccessKind::read;
    std::vector<Range> offsets;
    const ref::CopyPlan& plan = transfer_.plan;
    // The swizzle stays within rows.
    const bool keeps_rows = 16 * plan.row_chunks % plan.swizzle.span == 0;
    for (const ref::CopyPlan::Row& row : plan.rows) {
      const u32 first = transfer_.tile + row.offset;
      if (keeps_rows) {
        add_range(offsets, {first, 16 * plan.row_chunks, lane});
        continue;
      }
      for (u32 chunk = 0; chunk < plan.row_chunks; ++chunk)
        add_range(offsets, {plan.swizzle(first + 16 * chunk), 16, lane});
    }
    for (const BulkTransfer::Place& place : transfer_.places) {
      std::vector<Range> ranges;
      ranges.reserve(offsets.size());
      for (const Range& range : offsets) {
        const auto bytes = static_cast<u32>(range.bytes);
        const Located at = locate(warp(), lane, Space::cluster_shared,
                                  place.cta->shared_base() + range.address, {kind, bytes, 16});
        ranges.push_back({at.generic, bytes, lane});
      }
      announce(kind, Proxy::async, ranges, loads() ? place.barrier->address() : 0, distance());
    }
  }

  void announce_pieces(Listener& inspector) const {
    const ref::CopyPlan& plan = transfer_.plan;
    const u64 window = window_of(transfer_.rows_space);
    std::vector<CopyEvent::Piece> pieces;
    for (const BulkTransfer::Place& place : transfer_.places) {
      for (const ref::CopyPlan::Row& row : plan.rows) {
        for (u32 chunk = 0; chunk < plan.row_chunks; ++chunk) {
          const u64 tile = window_of(Space::shared) + place.cta->shared_base() +
                           plan.swizzle(transfer_.tile + row.offset + 16 * chunk);
          const u32 offset = chunk * plan.chunk_bytes - row.skipped;
          const bool inside = offset < row.inside;
          const u64 outside = inside ? window + row.address + offset : 0;
          pieces.push_back({loads() ? tile : outside, loads() ? outside : tile,
                            inside ? std::min(plan.chunk_bytes, row.inside - offset) : 0});
        }
      }
    }
    inspector.on_copy({actor(), pieces,
                       plan.rows.size() > 1
                           ? std::optional(CopyEvent::Box{transfer_.tile, plan.swizzle})
                           : std::nullopt,
                       !loads() && plan.chunk_bytes != 16});
  }

  void read_sources() override {
    const ref::CopyPlan& plan = transfer_.plan;
    data_ = std::make_unique_for_overwrite<std::byte[]>(plan.bytes());  // NOLINT(*-avoid-c-arrays)
    std::byte* to = data_.get();
    if (!loads()) {
      const std::byte* shared = transfer_.places[0].cta->shared.data();
      return plan.for_each_chunk(transfer_.tile, [&](u32 address) {
        if (plan.chunk_bytes == 16) {
          copy_chunk(to, shared + address, address);
        } else {
          ref::pack_6_bit_chunk(shared + address, to);
        }
        to += plan.chunk_bytes;
      });
    }
    for (const std::byte* row : rows_) __builtin_prefetch(row);
    for (std::size_t i = 0; i < rows_.size(); ++i, to += plan.row_bytes()) {
      const std::span row(to + plan.rows[i].skipped, plan.rows[i].inside);
      for (std::size_t at = 0; row.size() != plan.row_bytes() && at < plan.row_bytes();
           at += sizeof plan.fill)
        std::memcpy(to + at, &plan.fill, sizeof plan.fill);
      std::copy_n(rows_[i], row.size(), row.data());
      if (transfer_.sentinel.bits != 0) is_reported_ |= has_sentinel(row);
      if (plan.rounds_to_tf32) round_to_tf32(row);
    }
    for (const auto& [at, bytes, poison] : undefined_) std::fill_n(data_.get() + at, bytes, poison);
  }

  bool has_sentinel(std::span<const std::byte> row) const {
    const auto [pattern, bits, step] = transfer_.sentinel;
    const std::size_t bytes = ceil_div(bits, 8);
    for (std::size_t at = 0; at + bytes <= row.size(); at += step) {
      u32 element = 0;
      std::memcpy(&element, &row[at], bytes);
      if ((element & low_bits(bits)) == pattern) return true;
    }
    return false;
  }

  /// Copies a 16-byte chunk whose place in shared memory is `address`, with the 8-byte flip if any.
  void copy_chunk(std::byte* to, const std::byte* from, u32 address) const {
    const u32 first = transfer_.plan.first_byte_of_chunk(address);
    std::memcpy(to, from + first, 8);
    std::memcpy(to + 8, from + (first ^ 8), 8);
  }

  static void round_to_tf32(std::span<std::byte> row) {
    for (std::size_t at = 0; at < row.size(); at += sizeof(u32)) {
      u32 bits = 0;
      std::memcpy(&bits, &row[at], sizeof bits);
      bits = ref::round_to_tf32(bits);
      std::memcpy(&row[at], &bits, sizeof bits);
    }
  }

  void complete() override {
    const ref::CopyPlan& plan = transfer_.plan;

    if (!loads()) {
      for (std::size_t i = 0; i < rows_.size(); ++i)
        put(rows_[i], data_.get() + i * plan.row_bytes(), plan.rows[i].inside);
      return;
    }
    for (const BulkTransfer::Place& place : transfer_.places) {
      const std::byte* from = data_.get();
      std::byte* shared = place.cta->shared.data();
      if (!transfer_.reduction && plan.chunk_bytes == 16 && !plan.flips) {
        plan.for_each_chunk(transfer_.tile, [shared, from](u32 address) mutable {
          std::memcpy(shared + address, std::exchange(from, from + 16), 16);
        });
      } else {
        plan.for_each_chunk(transfer_.tile, [&](u32 address) {
          plan.flips&& plan.chunk_bytes == 16 ? copy_chunk(shared + address, from, address)
                                              : put(shared + address, from, plan.chunk_bytes);
          from += plan.chunk_bytes;
        });
      }
      if (is_reported_) place.barrier->add_report();
      place.barrier->deliver_bytes(actor(), plan.bytes());
    }
  }

  void put(std::byte* to, const std::byte* from, u32 bytes) const {
    if (const auto& reduction = transfer_.reduction) {
      const u32 size = reduction->type().bytes();
      Listener* const listener = reduction->adds_floats() ? warp().cluster().listener() : nullptr;
      for (u32 at = 0; at + size <= bytes; at += size) {
        u64 value = 0;
        std::memcpy(&value, from + at, size);
        if (listener != nullptr)
          listener->on_term({actor(), reduction->type(), to + at, value, !loads()});
        reduction->apply(to + at, value, 0, !loads());
      }
    } else if (transfer_.byte_mask == 0xffff) {
      std::copy_n(from, bytes, to);
    } else {
      for (u32 at = 0; at < bytes; ++at) {
        if ((transfer_.byte_mask >> at % 16 & 1) != 0) to[at] = from[at];
      }
    }
  }

  BulkTransfer transfer_;
  bool is_reported_ = false;
  std::vector<std::byte*> rows_;
  std::vector<std::tuple<u64, u32, std::byte>> undefined_;  ///< Poison for bytes of `data_`.
  std::unique_ptr<std::byte[]> data_;                       // NOLINT(*-avoid-c-arrays)
};

}  // namespace

void issue_bulk_copy(Warp& warp, LaneMask lanes, BulkTransfer transfer) {
  if (!transfer.places.empty())
    warp.async.issue(std::make_unique<BulkCopy>(warp, lanes, std::move(transfer)));
}

ref::CopyPlan linear_plan(u64 address, u32 bytes) { return {{{0, 0, bytes, address}}, bytes / 16}; }

}  // namespace tcsim::sim
