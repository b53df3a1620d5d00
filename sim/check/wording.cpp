#include "sim/check/wording.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

bool is_tensor(u64 address) { return address - kTensorWindow < kWindowBytes; }

}  // namespace

std::string describe_op(const Op& op) {
  const ir::Instruction& instruction = *op.instruction;
  switch (instruction.operation) {
    case Operation::bulk_load:
      return "a TMA load";
    case Operation::bulk_store:
      return "a TMA store";
    case Operation::bulk_reduction:
      return "a TMA reduction";
    case Operation::load:
      return "a load";
    case Operation::store:
      return "a store";
    case Operation::atomic:
    case Operation::reduction:
      return "an atomic";
    case Operation::call:
      return "a free";
    case Operation::wgmma:
      return "a wgmma";
    default:
      // ldmatrix, mbarrier and st.async are spoken with a vowel first.
      return fmt::format("{} {}",
                         contains(std::string_view("lmsr"), instruction.mnemonic[0]) ? "an" : "a",
                         instruction.mnemonic);
  }
}

std::string_view describe_memory(u64 address) {
  return is_tensor(address)                   ? "TMEM"
         : space_of(address) == Space::global ? "global memory"
                                              : "shared memory";
}

std::string describe_bytes(const Warp& warp, u64 address, u64 count) {
  const auto span = [](std::string_view noun, u64 first, u64 length, bool hex) {
    const auto number = [hex](u64 value) {
      return hex ? fmt::format("{:#x}", value) : std::to_string(value);
    };
    return length == 1 ? fmt::format("{} {}", noun, number(first))
                       : fmt::format("{}s {}..{}", noun, number(first), number(first + length - 1));
  };
  if (!is_tensor(address) && space_of(address) == Space::global) {
    const Allocation& allocation = *warp.grid().memory.near(address);
    return fmt::format("{} of {}", span("byte", address - allocation.address, count, false),
                       allocation.description);
  }
  const u32 offset = in_cta(address, 0);
  const std::string owner = warp.cluster().ctas().size() > 1
                                ? fmt::format(" of CTA {}", bit_field(address, kRankShift, 8))
                                : "";
  if (!is_tensor(address)) return span("byte", offset, count, true) + owner;
  const u64 column = offset % kTensorGroupBytes;
  return fmt::format("{}, {}{}", span("TMEM lane", offset / kTensorGroupBytes * 16, 16, false),
                     span("column", column / 4,
                          ceil_div<u64>(std::min(count, kTensorGroupBytes - column), 4), false),
                     owner);
}

std::string_view describe_access(AccessKind kind, bool continuous) {
  constexpr std::array<std::string_view, 6> kVerbs{"reads",   "reading", "writes",
                                                   "writing", "updates", "updating"};
  return kVerbs.at(2 * static_cast<std::size_t>(kind) + (continuous ? 1 : 0));
}

std::optional<std::byte> note_unwritten_read(const Actor& actor, u64 address) {
  return actor.warp->cluster().undefined_reads.note(actor, [&] {
    return make_finding(
        "uninitialized/never-written",
        fmt::format("a result depends on {} that was never written", describe_memory(address)),
        {site_of(actor, "first at " + describe_bytes(*actor.warp, address, 1))});
  });
}

}  // namespace tcsim::sim
