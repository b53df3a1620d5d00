"""Launch folders, written as a user's script would write them."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


@dataclass
class Launch:
    """A launch to save as a folder. If `args` is None, the kernel takes a pointer to each
    buffer."""

    ptx: str
    buffers: dict = field(default_factory=dict)
    args: list | None = None
    grid: tuple = (1, 1, 1)
    block: tuple = (32, 1, 1)
    expect: dict = field(default_factory=dict)
    more: dict = field(default_factory=dict)

    def save(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "kernel.ptx").write_text(self.ptx)
        buffers = {}
        for name, data in self.buffers.items():
            np.save(folder / f"{name}.npy", storable(data))
            buffers[name] = {"data": f"{name}.npy"}
            if name == "scratch":
                buffers[name]["scratch"] = True
            if name in self.expect:
                np.save(folder / f"{name}.expect.npy", storable(self.expect[name]))
                buffers[name]["expect"] = f"{name}.expect.npy"
        description = {
            "version": 1,
            "ptx": "kernel.ptx",
            "grid": self.grid,
            "block": self.block,
            "buffers": buffers,
            "args": pointers(*buffers) if self.args is None else self.args,
            **self.more,
        }
        (folder / "launch.json").write_text(json.dumps(description, indent=1))
        return folder


def storable(array):
    """.npy files have no bfloat16 or fp8 type, so arrays of those are stored as raw bits."""
    return array if array.dtype.isbuiltin == 1 else array.view(f"u{array.itemsize}")


def pointers(*names):
    return [{"buffer": name} for name in names]


def integers(*values):
    return [{"s32": value} for value in values]
