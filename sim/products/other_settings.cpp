#include <fmt/format.h>

#include "ref/chart/descriptor_fit.h"
#include "ref/mma/matrix_move.h"
#include "sim/products/regularity.h"
#include "sim/products/repairs.h"

namespace tcsim::sim::products {
namespace {

constexpr std::size_t kMostCandidates = 12;
constexpr std::array<ref::Swizzle, 5> kSwizzles{{{128}, {64}, {32}, {16}, {128, 32}}};

bool is_transposable(const ir::Instruction& instruction) {
  const auto* move = std::get_if<const ref::MatrixMove*>(&instruction.form);
  return move != nullptr && !(*move)->is_wmma() && (*move)->memory_bits == 16;
}

/// Describes the fields in which two descriptors differ.
std::string describe_change(const ref::SharedOperand& from, const ref::SharedOperand& to) {
  std::vector<std::string> parts;
  const auto field = [&](std::string_view name, u32 ref::MatrixDescriptor::*member) {
    if (to.descriptor.*member != from.descriptor.*member)
      parts.push_back(fmt::format("{} = {} in place of {}", name, to.descriptor.*member,
                                  from.descriptor.*member));
  };
  if (to.mn_major != from.mn_major)
    parts.emplace_back(to.mn_major ? "the transpose flag set (MN-major)"
                                   : "the transpose flag clear (K-major)");
  if (to.descriptor.swizzle != from.descriptor.swizzle)
    parts.push_back(fmt::format("{} in place of {}", describe(to.descriptor.swizzle),
                                describe(from.descriptor.swizzle)));
  field("LBO", &ref::MatrixDescriptor::leading);
  field("SBO", &ref::MatrixDescriptor::stride);
  field("base offset", &ref::MatrixDescriptor::base_offset);
  return fmt::format("{}", fmt::join(parts, " and "));
}

ref::SharedOperand with_start(ref::SharedOperand shared, const ref::SharedOperand& other) {
  shared.descriptor.start = other.descriptor.start;
  shared.first_line = other.first_line;
  return shared;
}

class Search {
 public:
  Search(AddressTables& tables, const Contraction& contraction, const Spot& spot)
      : tables_(tables),
        trace_(tables.trace()),
        spot_(spot),
        operand_(spot.operand()),
        source_(contraction.sources[spot.role]),
        products_(products_of(contraction)),
        is_packed_(contraction.has_flag(spot.role, kUnpacked) &&
                   !is_separable(*spot.chain, spot.role, spot.step())),
        hops_(typical_hops(trace_, spot)) {}

  std::vector<Change> run() && {
    const std::optional<ref::SharedOperand> shared =
        operand_ != nullptr ? operand_->reading.shared : std::nullopt;
    if (shared) try_single_fields(*shared);
    try_transposes();
    const auto boxed = std::ranges::find_if(
        hops_, [&](const Hop& hop) { return trace_.moves[hop.move].box.has_value(); });
    if (boxed != hops_.end()) try_boxes(trace_.moves[boxed->move]);
    if (shared) try_several_fields(*shared);
    if (shared_write(trace_, hops_)) try_swizzles(shared);
    std::vector<Change> best;
    for (auto& [holes, change] : found_) {
      if (best.size() < kMostCandidates) best.push_back(std::move(change));
    }
    return best;
  }

 private:
  /// A quick test of a candidate on one step. Returns how many elements would be constants, or
  /// nothing if the positions would stay as they are or would lack constant strides.
  std::optional<int> screen(const Follower& follower, const Reading& reading) {
    const auto at = [&](int line, int k) {
      if (!spot_.chain->is_live(spot_.role, line, spot_.step() * operand_->depth + k)) return kHole;
      return tables_.position_of(follower.from_operand(*operand_, reading, line, k));
    };
    const Position first = at(0, 0);
    if (!source_.holds(first)) return std::nullopt;
    const Position down = at(1, 0) == kHole ? 0 : at(1, 0) - first;
    const Position right = at(0, 1) == kHole ? 0 : at(0, 1) - first;
    bool differs = false;
    int holes = 0;
    const auto fits = [&](int line, int k) {
      const Position here = at(line, k);
      differs |= here != kHole && here != spot_.table().at(line, k);
      holes += here == kHole ? 1 : 0;
      return here == kHole || here == (is_packed_ ? at(line, 0) + at(0, k) - first
                                                  : first + line * down + k * right);
    };
    if (down < 0 || right < 0 || !fits(operand_->lines - 1, 0) || !fits(0, operand_->depth - 1))
      return std::nullopt;
    for (int line = 0; line < operand_->lines; ++line) {
      for (int k = 0; k < operand_->depth; ++k) {
        if (!fits(line, k)) return std::nullopt;
      }
    }
    return differs ? std::optional(holes) : std::nullopt;
  }

  void offer(Change change) {
    change.role = spot_.role;
    change.products = products_;
    const Follower follower(trace_, &change);
    const std::optional<int> holes = operand_ == nullptr || change.transposes
                                         ? 0
                                         : screen(follower, follower.reading_of(*operand_));
    if (holes) found_.emplace(*holes, std::move(change));
  }

  /// Offers a descriptor for every MMA with the same fields, and then for this instruction alone.
  /// Returns whether it leaves no hole, in which case no other value of those fields can be better.
  bool try_descriptor(const ref::SharedOperand& given, const ref::SharedOperand& other) {
    const std::optional<int> holes =
        other == given ? std::nullopt : screen(Follower(trace_), {other});
    if (!holes) return false;
    const bool is_blackwell = operand_->instruction->operation == Operation::tcgen05_mma;
    for (const ir::Instruction* only :
         {static_cast<const ir::Instruction*>(nullptr), operand_->instruction}) {
      if (only != nullptr && products_.size() == 1) continue;
      offer({.edit =
                 [=](const MmaOperand& operand, Reading& reading) {
                   if (reading.shared && with_start(given, *reading.shared) == reading.shared &&
                       (only == nullptr || only == operand.instruction))
                     reading.shared = with_start(other, *reading.shared);
                 },
             .text = describe_change(given, other),
             .detail = other.descriptor == given.descriptor
                           ? ""
                           : fmt::format("the descriptor that fits is {:#018x}",
                                         is_blackwell ? other.descriptor.to_tcgen05()
                                                      : other.descriptor.to_wgmma())});
    }
    return holes == 0;
  }

  template <class Edit>
  bool try_edit(const ref::SharedOperand& given, Edit edit) {
    ref::SharedOperand other = given;
    edit(other, other.descriptor);
    return try_descriptor(given, other);
  }

  bool can_turn(const ref::SharedOperand& given) const {
    return given.bits == 16 ||
           (operand_->instruction->operation == Operation::tcgen05_mma && given.per_chunk == 16);
  }

  void try_single_fields(const ref::SharedOperand& given) {
    constexpr u32 kMostStride = 32 << 10;
    for (const auto member : {&ref::MatrixDescriptor::stride, &ref::MatrixDescriptor::leading}) {
      for (u32 bytes = 16; bytes <= kMostStride; bytes += bytes < 512 ? 16 : 64) {
        if (try_edit(given, [&](auto&, auto& fields) { fields.*member = bytes; })) break;
      }
    }
    for (const ref::Swizzle swizzle : kSwizzles)
      try_edit(given, [&](auto&, auto& fields) { fields.swizzle = swizzle; });
    for (u32 line = 0; line < 8; ++line) {
      if (try_edit(given, [&](auto&, auto& fields) { fields.base_offset = line; })) break;
    }
    if (can_turn(given))
      try_edit(given, [](auto& shared, auto&) { shared.mn_major = !shared.mn_major; });
    try_edit(given, [](auto&, auto& fields) { std::swap(fields.leading, fields.stride); });
  }

  void try_several_fields(const ref::SharedOperand& given) {
    std::vector<u32> strides;
    for (u32 bytes = 128; bytes <= 16384; bytes *= 2)
      strides.insert(strides.end(), {bytes, 3 * bytes});
    const auto try_strides = [&](ref::SharedOperand other) {
      for (std::size_t leading = 0; leading <= strides.size(); ++leading) {
        for (std::size_t stride = 0; stride <= strides.size(); ++stride) {
          other.descriptor.leading = leading == 0 ? given.descriptor.leading : strides[leading - 1];
          other.descriptor.stride = stride == 0 ? given.descriptor.stride : strides[stride - 1];
          if (try_descriptor(given, other)) return;
        }
      }
    };
    ref::SharedOperand other = given;
    for (int turn = 0; turn <= (can_turn(given) ? 1 : 0);
         ++turn, other.mn_major = !given.mn_major) {
      for (const ref::Swizzle swizzle : kSwizzles) {
        other.descriptor.swizzle = swizzle;
        try_strides(other);
      }
    }
  }

  void try_transposes() {
    for (const Hop& hop : hops_) {
      const ir::Instruction* own = trace_.moves[hop.move].instruction;
      if (!is_transposable(*own)) continue;
      const bool has_it = std::get<const ref::MatrixMove*>(own->form)->fragment.cell(0, 1).row != 0;
      const std::string text =
          fmt::format("{}.trans on the {}", has_it ? "no " : "", own->mnemonic);
      for (const bool alone : {false, true}) {
        offer({.transposes =
                   [=](const ir::Instruction& each) {
                     return alone ? &each == own
                                  : is_transposable(each) && each.operation == own->operation;
                   },
               .text = text});
      }
    }
  }

  /// Tries other swizzles and alignments for `owner`, the tensor copy that writes or reads the
  /// tile.
  void try_boxes(const Move& owner) {
    const auto [tile, own] = owner.box.value_or(CopyEvent::Box{});
    const auto offer_swizzle = [&, own = own](ref::Swizzle other, u32 first_line, std::string text,
                                              std::string detail) {
      const bool stores = spot_.role == Role::output;
      offer({.reorder =
                 [=](u64 address) {
                   const auto low = static_cast<u32>(address);
                   return address - low +
                          (stores ? other(own(low), first_line) : own(other(low, first_line)));
                 },
             .text = std::move(text),
             .detail = std::move(detail)});
    };
    if (const u32 period = 8 * own.span; !own.is_none() && tile % period != 0) {
      offer_swizzle(
          own, tile >> 7 & 7,
          fmt::format(
              "the tile aligned to {} bytes, the period of its swizzle (it starts {} past that)",
              period, tile % period),
          "TMA swizzles by the address, and not by the row within the tile");
    }
    for (const ref::Swizzle other : kSwizzles) {
      if (other != own)
        offer_swizzle(
            other, 0,
            fmt::format("{} in the tensor map in place of {}", describe(other), describe(own)),
            fmt::format("that is, {} it with {}", spot_.role == Role::output ? "read" : "write",
                        describe(other)));
    }
  }

  /// Tries swizzles that only one of the tile's writer and reader applies.
  void try_swizzles(const std::optional<ref::SharedOperand>& shared) {
    const auto offer_xor = [&](std::function<u32(u32)> moved, std::string text) {
      offer({.reorder =
                 [moved = std::move(moved)](u64 address) {
                   return address - static_cast<u32>(address) + moved(static_cast<u32>(address));
                 },
             .text = std::move(text)});
    };
    if (shared && !shared->descriptor.swizzle.is_none()) {
      const ref::Swizzle own = shared->descriptor.swizzle;
      for (const ref::Swizzle written : kSwizzles) {
        if (written != own)
          offer_xor([=](u32 address) { return written(own(address)); },
                    fmt::format("the tile written with {} in place of {}", describe(own),
                                describe(written)));
      }
      for (u32 line = 1; line < own.span / 16; ++line) {
        offer_xor(
            [=](u32 address) { return own(own(address), line); },
            fmt::format(
                "the tile aligned to {} bytes, the period of its swizzle (it starts {} past that)",
                8 * own.span, 128 * line));
      }
    }
    const bool is_output = spot_.role == Role::output;
    for (const int shift : {7, 8, 9, 6, 5}) {
      for (const u32 mask : {7, 3, 1, 4, 6, 2}) {
        for (u32 line = 0;
             line <= (is_output ? 0 : mask) && (!is_output || shift == 7 || mask == 7) &&
             std::cmp_less_equal(std::bit_width(mask), shift - 4);
             ++line) {
          const int low = std::countr_zero(mask);
          offer_xor(
              [=](u32 address) { return address ^ (((address >> shift) - line) & mask) << 4; },
              fmt::format("the tile's byte addresses swizzled by Swizzle<{},{},{}> on both sides "
                          "or on neither",
                          std::popcount(mask), 4 + low, shift - 4));
        }
      }
    }
  }

  AddressTables& tables_;
  const Trace& trace_;
  Spot spot_;
  const MmaOperand* operand_;
  Source source_;
  std::set<const ir::Instruction*> products_;
  bool is_packed_;  ///< Whether a term for the line and one for k will do in place of strides.
  std::vector<Hop> hops_;
  /// Keyed by the number of holes, and then in order of discovery.
  std::multimap<int, Change> found_;
};

}  // namespace

std::set<const ir::Instruction*> products_of(const Contraction& contraction) {
  std::set<const ir::Instruction*> products;
  for (const Chain& chain : contraction.chains) {
    for (const Mma* step : chain.steps) {
      for (const MmaOperand* operand : step->operands) {
        if (operand != nullptr) products.insert(operand->instruction);
      }
    }
  }
  return products;
}

std::vector<Change> other_settings(AddressTables& tables, const Contraction& contraction,
                                   const Spot& spot) {
  return Search(tables, contraction, spot).run();
}

}  // namespace tcsim::sim::products
