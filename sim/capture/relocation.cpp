#include "sim/capture/relocation.h"

namespace tcsim::sim {
namespace {

Extent extent_of(const Allocation& allocation) {
  return {allocation.address, allocation.address + allocation.bytes.size()};
}

Extent overlap(Extent one, Extent other) {
  return {std::max(one.first, other.first), std::min(one.end, other.end)};
}

bool parameters_first(u64 one, u64 other) {
  return std::pair(is_global(one), one) < std::pair(is_global(other), other);
}

void absorb(Piece& piece, const Piece& other) {
  piece.extent.include(other.extent);
  piece.origins.insert(piece.origins.end(), other.origins.begin(), other.origins.end());
  piece.use.merge(other.use);
}

class Relocator {
 public:
  explicit Relocator(const RelocationInput& input)
      : in_(input), memory_(input.dispatch.memory), facts_(input.tracker.facts()) {
    for (const auto& [name, variable] : in_.statics.addresses().module->variables) {
      if (in_.statics.addresses().of.contains(&variable)) variables_.push_back(&variable);
    }
    std::ranges::sort(variables_, {}, &ptx::Variable::name);
  }

  Relocation relocate() && {
    add_used_pointers();
    add_related_pointers();
    if (!in_.finished) add_unreached_parameters();

    std::map<u64, std::vector<Piece>> by_allocation;
    for (auto& [origin, piece] : pointers_)
      by_allocation[piece.allocation->address].push_back(piece);
    for (Piece& piece : named_)
      by_allocation[piece.allocation->address].push_back(std::move(piece));
    for (auto& [address, parts] : by_allocation) {
      if (belongs_to_module(*parts[0].allocation)) {
        add_variables(parts);
      } else {
        add_arrays(std::move(parts));
      }
    }
    for (Piece& piece : out_.pieces) {
      std::ranges::sort(piece.origins, parameters_first);
      out_.pointers.insert(piece.origins.begin(), piece.origins.end());
    }
    std::ranges::stable_sort(out_.pieces, parameters_first, [](const Piece& piece) {
      return piece.origins.empty() ? ~u64{0} : piece.origins[0];
    });
    return std::move(out_);
  }

 private:
  bool belongs_to_module(const Allocation& allocation) const {
    return allocation.address == in_.index.program().constant_bank ||
           std::ranges::any_of(in_.statics.addresses().of, [&](const auto& entry) {
             return entry.second == allocation.address;
           });
  }

  void add_pointer(u64 origin, const Allocation& allocation, const PointerUse& use) {
    const u64 value = in_.tracker.value_at(origin);
    Piece piece{&allocation, overlap(use.extent, extent_of(allocation)), {origin}, use};
    if (allocation.holds(value, 0)) piece.extent.include({value, value});
    if (piece.extent.first > piece.extent.end)
      piece.extent = {allocation.address, allocation.address};
    if (!pointers_.emplace(origin, std::move(piece)).second)
      out_.caveat = "the kernel reaches two allocations through one pointer";
  }

  void add_used_pointers() {
    for (const auto& [key, use] : facts_.uses) {
      const auto [origin, address] = key;
      const Allocation& allocation = *memory_.near(address);
      if (origin > Tag::kKernel) {
        add_pointer(origin, allocation, use);
      } else if (belongs_to_module(allocation)) {
        named_.push_back({&allocation, use.extent, {}, use});
      } else if (!one_of(address, {memory_.grid_barrier_address, memory_.cta_memory_address}) &&
                 (address != memory_.heap_address || origin != Tag::kKernel)) {
        out_.caveat = fmt::format(
            "the address at ptx {} is not derived from a pointer that is stored whole and aligned",
            in_.index.instructions()[*use.instructions.begin()]->line);
      }
    }
  }

  /// Adds the words that are only compared with or subtracted from a pointer, such as a range's
  /// end.
  void add_related_pointers() {
    std::multimap<u64, u64> partners;
    for (const auto& [one, other] : facts_.related) partners.insert({{one, other}, {other, one}});
    std::vector<u64> pending;
    for (const auto& [origin, piece] : pointers_) pending.push_back(origin);
    while (!pending.empty()) {
      const u64 known = pending.back();
      pending.pop_back();
      for (auto [partner, end] = partners.equal_range(known); partner != end; ++partner) {
        const u64 origin = partner->second;
        if (origin == Tag::kKernel) continue;
        Piece& piece = pointers_.at(known);
        const u64 value = in_.tracker.value_at(origin);
        if (!piece.allocation->holds(value, 0) && memory_.near(value) != piece.allocation) continue;
        if (piece.allocation->holds(value, 0)) piece.extent.include({value, value});
        if (pointers_.contains(origin)) continue;
        add_pointer(origin, *piece.allocation, {piece.extent, false, {}, {}});
        pending.push_back(origin);
      }
    }
  }

  /// A launch that stopped at a fault will go further once its kernel is fixed, so the pointers
  /// that the rest of the code would use are saved too.
  void add_unreached_parameters() {
    for (const u64 offset : parameters_that_reach_addresses(in_.index.program())) {
      const u64 origin = window_of(Space::param) + offset;
      if (pointers_.contains(origin) || offset + sizeof(u64) > in_.dispatch.parameters.size())
        continue;
      const u64 value = in_.tracker.value_at(origin);
      if (const Allocation* allocation = memory_.near(value);
          allocation != nullptr && allocation->holds(value, 0))
        add_pointer(origin, *allocation, {});
    }
  }

  /// Makes a piece of each used variable in an allocation. Only the constant bank holds several.
  void add_variables(const std::vector<Piece>& parts) {
    const Allocation& allocation = *parts[0].allocation;
    for (const ptx::Variable* variable : variables_) {
      const Allocation place = in_.statics.place_of(variable->name);
      if (!allocation.holds(place.address, 1)) continue;
      const bool is_alone = variable->space == Space::global;
      Piece piece{&allocation, extent_of(place), {}, {}, variable};
      bool is_used = false;
      for (const Piece& part : parts) {
        if (!is_alone && overlap(part.extent, piece.extent).is_empty()) continue;
        is_used = true;
        if (is_alone) piece.use.merge(part.use);
        if (!part.origins.empty() && (is_alone || piece.holds(part.extent.first)))
          piece.origins.push_back(part.origins[0]);
      }
      if (is_used) out_.pieces.push_back(std::move(piece));
    }
  }

  /// An allocation stays whole, so that the same accesses are out of bounds, unless it is a pool.
  void add_arrays(std::vector<Piece> parts) {
    constexpr u64 kAlignment = 256;
    constexpr u64 kMostUnreached = 256 << 20;
    const Allocation& allocation = *parts[0].allocation;
    // The arrays that pointers in memory lead to become one buffer, since there may be thousands.
    const auto tabled = std::stable_partition(
        parts.begin(), parts.end(), [](const Piece& part) { return !is_global(part.origins[0]); });
    if (tabled != parts.end()) {
      std::for_each(tabled + 1, parts.end(), [&](const Piece& part) { absorb(*tabled, part); });
      parts.erase(tabled + 1, parts.end());
    }

    std::ranges::sort(parts, {}, [](const Piece& part) { return part.extent.first; });
    std::vector<Piece> arrays;
    for (Piece& part : parts) {
      part.extent = overlap({part.extent.first / kAlignment * kAlignment,
                             part.extent.end + (in_.finished ? 0 : kMostUnreached)},
                            extent_of(allocation));
      if (!arrays.empty() && part.extent.first < arrays.back().extent.end) {
        absorb(arrays.back(), part);
      } else {
        arrays.push_back(std::move(part));
      }
    }
    const auto differs = [&](const Piece& one, const Piece& other) {
      return in_.types.of(one.use) != in_.types.of(other.use);
    };
    if (!in_.has_pools && allocation.address != memory_.heap_address &&
        std::ranges::adjacent_find(arrays, differs) == arrays.end()) {
      for (std::size_t i = 1; i < arrays.size(); ++i) absorb(arrays[0], arrays[i]);
      arrays.resize(1);
      arrays[0].extent = extent_of(allocation);
    }
    std::ranges::move(arrays, std::back_inserter(out_.pieces));
  }

  const RelocationInput& in_;
  const GlobalMemory& memory_;
  const PointerFacts& facts_;
  std::vector<const ptx::Variable*> variables_;
  std::map<u64, Piece> pointers_;  ///< The memory that each pointer reaches, by origin.
  std::vector<Piece> named_;       ///< The memory that the kernel reaches through variables' names.
  Relocation out_;
};

}  // namespace

Relocation relocate(const RelocationInput& input) { return Relocator(input).relocate(); }

}  // namespace tcsim::sim
