"""Launches of the kernels in triton_kernels.py, on small integers."""

import numpy as np
import pytest

from tests.support import compilers
from tests.support.launch import Launch, pointers


def triton_launch(kernel, capability):
    pytest.importorskip("triton")
    from tests.sim.products import triton_kernels

    types = ["*fp16", "*fp16", "*i32", "*fp32"]
    compiled = compilers.triton(getattr(triton_kernels, kernel), capability, types, {})
    random = np.random.default_rng(0)
    buffers = {
        "x": random.integers(-3, 4, 128 * 128).astype("f2"),
        "w": random.integers(-3, 4, 128 * 128).astype("f2"),
        "table": np.tile(random.permutation(64), 8).astype("i4"),
        "d": np.zeros(128 * 128, "f4"),
    }
    return Launch(
        compiled.asm["ptx"],
        buffers,
        [*pointers(*buffers), {"u64": 0}, {"u64": 0}],
        block=(128, 1, 1),
        more={"shared_bytes": compiled.metadata.shared},
    )
