#include "sim/machine/local_shadow.h"

#include "sim/machine/cluster.h"

namespace tcsim::sim {
namespace {

void note_unwritten_read(Warp& warp, Actor actor, u64 address, u32 bytes) {
  const auto poison = warp.cluster().undefined_reads.note(actor, [&] {
    return make_finding("uninitialized/never-written",
                        "a result depends on local memory that was never written",
                        {site_of(actor, fmt::format("first at local address {:#x}", address))},
                        "a local array starts with no value; initialise it, as with `= {}`");
  });
  for (u64 at = address; poison && at < address + bytes; ++at) {
    for_lanes(actor.lanes & warp.stacks.shadow.unwritten_lanes(at, 1),
              [&](int lane) { warp.stacks.bytes_of(lane)[at] = *poison; });
  }
}

}  // namespace

void track_local_access(const Actor& actor, AccessKind kind, u64 address, u32 bytes) {
  Warp& warp = actor.warp->cluster().warp_of(actor.warp->cta(), actor.warp->index());
  LocalShadow& shadow = warp.stacks.shadow;
  if (kind != AccessKind::write) {
    Actor readers = actor;
    readers.lanes &= shadow.unwritten_lanes(address, bytes);
    if (readers.lanes != 0) note_unwritten_read(warp, readers, address, bytes);
  }
  if (kind != AccessKind::read) shadow.write(actor.lanes, address, bytes);
}

}  // namespace tcsim::sim
