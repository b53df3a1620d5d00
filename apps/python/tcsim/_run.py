"""Running launches, and following their outputs back."""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np

from . import _core
from ._launch import Launch, Memory
from ._native import from_native, interruptibly
from ._results import Explanation, KernelError, Result, announce, has_error, limit_of, result_of
from ._review import current_review

Source = Launch | str | PathLike[str]
Folders = str | PathLike[str] | Sequence[str | PathLike[str]]
MAX_STEPS = 10_000_000_000


def run(
    source: Source,
    *args: Any,
    arch: str | None = None,
    check: bool = True,
    seed: int = 0,
    threads: int = 0,
    max_steps: int = MAX_STEPS,
    raises: bool = True,
    expect: Collection[str] = (),
    read_from: Folders = (),
    **shape: Any,
) -> Result:
    """Runs a launch folder, a Launch, or PTX with `args` and the other fields of a Launch.

    Raises KernelError for an error finding or a mismatch, unless `raises` is false. A launch
    folder may read files, and quote source, only in itself and in the folders of `read_from`.
    The policy is that of the enclosing `simulate` block or pytest run, or else of tcsim.toml.
    `expect` declares the products that the kernel must compute.
    """
    if isinstance(source, str) and ".version" in source:
        source = Launch(source, args, **shape)
    elif args or shape:
        raise _core.InputError("only PTX takes arguments and a shape; a launch has its own")
    launch, memory = _load(source, arch, read_from, lend=True)
    lent = {name: array.reshape(-1).view(np.uint8) for name, array in memory.buffers.items()}
    options = checked_options(seed, max_steps, threads, check)
    review = current_review()
    products = review.native.expect() + ([expect] if isinstance(expect, str) else list(expect))
    text, mismatches, printed, buffers = interruptibly(
        lambda stop: launch.run(lent, options, products, stop)
    )
    memory.write_back()
    entry = review.apply(json.loads(text))
    ok = entry["finished"] and not mismatches and not has_error(entry)
    allowed = f"; {len(entry['allowed'])} allowed" if entry["allowed"] else ""
    result = result_of(
        entry,
        ok,
        f"{''.join(mismatches)}{'ok' if ok else 'failed'} on {entry['arch']}{allowed}",
        {name: from_native(array) for name, array in buffers.items()} | memory.buffers,
        bytes(printed).decode(errors="replace"),
    )
    announce(result._entry)
    if raises and ok and (limit := limit_of(entry)):
        raise limit
    if raises and not result.ok:
        raise KernelError(result)
    return result


def why(
    source: Source,
    element: str,
    *,
    arch: str | None = None,
    mma: int = 1,
    k: int = 0,
    seed: int = 0,
    max_steps: int = MAX_STEPS,
    read_from: Folders = (),
) -> Explanation:
    """Follows an output, such as "d[3,5]", back to its inputs. No array is changed."""
    launch, _ = _load(source, arch, read_from, lend=False)
    text, details = interruptibly(
        lambda stop: launch.why(element, mma, k, checked_options(seed, max_steps), stop)
    )
    found = json.loads(details)
    return Explanation(found["mmas"], text, found.get("expression"))


def _load(
    source: Source, arch: str | None, read_from: Folders, lend: bool
) -> tuple[_core.Launch, Memory]:
    if isinstance(source, Launch):
        return replace(source, arch=arch or source.arch)._native(lend)
    folders = [read_from] if isinstance(read_from, str | PathLike) else list(read_from)
    launch = _core.Launch.load(source, folders)
    if arch is not None:
        launch.choose_arch(arch)
    return launch, Memory({})


def checked_options(
    seed: int, max_steps: int, threads: int = 1, check: bool = False
) -> dict[str, int]:
    options = {"seed": seed, "max_steps": max_steps, "threads": threads, "check": check}
    for name, value in options.items():
        if value != int(value) or not 0 <= value < 2**64:
            raise _core.InputError(f"{name} is {value}, but must be a whole number from 0 up")
    return {name: int(value) for name, value in options.items()}
