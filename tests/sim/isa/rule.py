"""A rule of the PTX ISA, as a small kernel that breaks it and a twin that keeps it."""

import json
import re
from dataclasses import dataclass

import numpy as np

from tests.support import ptx
from tests.support.launch import Launch, pointers

BAR = "%s+8192"
CLUSTER_SYNC = "barrier.cluster.arrive; barrier.cluster.wait;"
# Zeroes 8 KiB of shared memory, and makes an mbarrier for one arrival after them.
START = f"""{{ shl.b32 %r79, %t, 4; mov.u32 %r76, %ntid.x;
    zero: add.u32 %r78, %s, %r79; st.shared.v4.b32 [%r78], {{0, 0, 0, 0}};
    mad.lo.u32 %r79, %r76, 16, %r79; setp.lt.u32 %p3, %r79, 8192; @%p3 bra zero; }}
    @%first mbarrier.init.shared.b64 [{BAR}], 1; fence.mbarrier_init.release.cluster;
    fence.proxy.async; {CLUSTER_SYNC}"""
WAIT = ptx.wait(BAR, 0)
DRAIN = "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;"
TELLS = "mbarrier::complete_tx::bytes"


@dataclass(frozen=True)
class Rule:
    """In `code`, `directives` and `tensor`, <wrong|right> is the fault. Each ^ in the code marks a
    line that the finding must name. %out points to 32 KiB, which is also the tensor of %map."""

    section: str  # Of PTX ISA 9.1, or the instruction's name.
    text: str
    finding: str  # A rule's id, "warning" and an id, or "refused" for what is not PTX.
    words: str
    code: str
    threads: int = 1
    ctas: int = 1
    target: str = "sm_90a"
    version: str = "8.8"
    directives: str = ""
    tensor: str = ""

    def launches(self):
        """The one that breaks the rule, and its twin."""
        parts = zip(*map(ptx.twins, (self.code, self.directives, self.tensor)), strict=True)
        return [self.launch(*part) for part in parts]

    def launch(self, code, directives, tensor):
        args = pointers("out")
        if tensor:
            args.append({"tensormap": {"buffer": "out", **json.loads(f"{{{tensor}}}")}})
        text = ptx.kernel(
            re.sub(r"\^(?! )", "/* here */ ", code),
            *["out", "map"][: len(args)],
            target=self.target,
            version=self.version,
            directives=directives,
        )
        return Launch(
            text,
            {"out": np.zeros(8192, np.uint32)},
            args,
            grid=(self.ctas, 1, 1),
            block=(self.threads, 1, 1),
            more={"shared_bytes": 32 << 10, "cluster": [self.ctas, 1, 1]},
        )


def expect(size):
    return f"mbarrier.arrive.expect_tx.shared.b64 _, [{BAR}], {size};"


def tensor_load(size, coordinates, *, mode="tile", to="%s", more="", space="cta", map_at="%map"):
    """A whole kernel for one thread."""
    rank = coordinates.count(",") + 1
    return f"""{START} {expect(size)}
        ^cp.async.bulk.tensor.{rank}d.shared::{space}.global.{mode}.{TELLS} [{to}], [{map_at}, {{{coordinates}}}], [{BAR}]{more};
        {WAIT}"""


def tensor_store(coordinates, *, mode="tile", opcode="cp.async.bulk"):
    rank = coordinates.count(",") + 1
    return f"""{START}
        ^{opcode}.tensor.{rank}d.global.shared::cta.{mode}.bulk_group [%map, {{{coordinates}}}], [%s];
        {DRAIN}"""
