#include "sim/isa/collector.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

constexpr std::array<std::string_view, 6> kBuffers{"b0", "b1", "b2", "b3", "a", "b"};

std::size_t buffer_index(std::string_view name) {
  return std::ranges::find(kBuffers, name) - kBuffers.begin();
}

}  // namespace

CollectorUsage::CollectorUsage(Decoder& d, std::string_view buffers)
    : buffer_(buffer_index(split(buffers, ' ')[0])) {
  for (const std::string_view buffer : split(buffers, ' ')) {
    for (const std::string_view usage : {"fill", "use", "lastuse", "discard"}) {
      if (!d.take(fmt::format("collector::{}::{}", buffer, usage))) continue;
      if (buffer == "b") d.require(ref::kRubin);
      buffer_ = buffer_index(buffer);
      reads_ = usage.ends_with("use");
      keeps_ = one_of(usage, {"fill", "use"});
      return;
    }
  }
}

void CollectorUsage::apply(const Actor& actor, TensorMemory& tmem, u64 operand) const {
  TensorMemory::Collector& collector = tmem.collectors.at(buffer_);
  if (reads_ && (!collector.is_filled || collector.operand != operand)) {
    const bool is_empty = !collector.is_filled;
    std::vector sites{site_of(actor)};
    if (collector.actor)
      sites.push_back(site_of(*collector.actor, is_empty ? "emptied it" : "filled it"));
    actor.warp->cluster().report(
        is_empty ? RuleId("protocol/empty-collector") : RuleId("protocol/collector-address"),
        fmt::format("the MMA may take its operand from collector buffer {}, which {}",
                    kBuffers.at(buffer_),
                    is_empty ? "holds no valid fill" : "was filled from another address"),
        std::move(sites));
  }
  if (!reads_ || !keeps_) collector = {actor, keeps_, operand};
}

}  // namespace tcsim::sim
