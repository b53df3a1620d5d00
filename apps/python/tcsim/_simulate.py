"""A simulated card for the frameworks of this process."""

import importlib.util
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tcsim_card import card, hooks

from . import _core
from ._run import MAX_STEPS, checked_options
from ._session import Choice, Session, checked_allowances


@contextmanager
def simulate(
    arch: str,
    *,
    sms: int | None = None,
    config: Choice = 0,
    capture: str | PathLike[str] | None = None,
    only: str = "*",
    report: str | PathLike[str] | None = None,
    allow: Collection[str] = (),
    check: bool = True,
    seed: int = 0,
    threads: int = 0,
    max_steps: int = MAX_STEPS,
) -> Iterator[Session]:
    """Within the block, `cuda` is a card with this chip, as it is under `tcsim exec`.

    An error in a Triton kernel is raised at its launch, as a KernelError. One in any other kernel
    is raised by the next PyTorch operator or synchronisation, or as the block ends. If no kernel
    runs, the report's `ok` is false, unless `allow` has "no-launch".
    """
    __tracebackhide__ = True
    options = {"check": check, "seed": seed, "threads": threads, "max_steps": max_steps}
    session = Session(arch, capture, options, config, checked_allowances(allow))
    settings = _settings(arch, sms, checked_options(seed, max_steps, threads, check))
    passed = False
    with ExitStack() as stack:
        if report is not None:
            session._tally.save(report, passed)  # No earlier verdict outlives a crash.
            stack.callback(lambda: session._tally.save(report, passed))
        if capture is not None:
            Path(capture).mkdir(parents=True, exist_ok=True)
            settings |= {"capture": str(Path(capture).absolute()), "only": only}
        log = Path(stack.enter_context(TemporaryDirectory(prefix="tcsim-"))) / "ledger"
        _load_stand_in()
        session._ledger = card.Ledger(log)
        stack.callback(setattr, session, "_ledger", None)
        stack.enter_context(card.opened(session, settings | {"log": str(log)}))
        hooks.install()
        if importlib.util.find_spec("triton") and not importlib.util.find_spec("torch"):
            from .triton import host_driver

            stack.enter_context(host_driver(session))
        try:
            yield session
        finally:
            session.check(last=True)
        passed = not session._tally.lacks_launch(allow)


def _settings(arch: str, sms: int | None, options: dict[str, int]) -> dict[str, Any]:
    _, most, _ = _core.chip(arch)
    if sms is not None and not 1 <= sms <= most:
        raise _core.InputError(f"sms is {sms}, but {arch} has from 1 to {most}")
    return {
        "arch": arch,
        "multiprocessors": sms or 0,
        "options": {
            "threads": options["threads"],
            "check": bool(options["check"]),
            "seed": options["seed"],
            "step_budget": options["max_steps"],
        },
        "most_captures": sys.maxsize,
        "embedded": True,
    }


def _load_stand_in() -> None:
    if card.is_loaded():
        return
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        raise _core.UnsupportedError(
            "this process already uses a real card; start it with `tcsim exec`, or use "
            "tcsim.triton.simulate on CPU tensors"
        )
    card.load(Path(__file__).parent / "lib/tcsim")
