"""A simulated card for the frameworks of this process."""

import importlib.util
import json
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tcsim_card import card, hooks

from . import _core
from ._review import File, current_review, reviews
from ._run import MAX_STEPS, checked_options
from ._session import Choice, Session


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
    deny: Collection[str] = (),
    expect: Collection[str] = (),
    warnings: str | None = None,
    baseline: File = None,
    update_baseline: bool = False,
    settings: File = None,
    sarif: File = None,
    check: bool = True,
    seed: int = 0,
    threads: int = 0,
    max_steps: int = MAX_STEPS,
) -> Iterator[Session]:
    """Within the block, `cuda` is a card with this chip, as it is under `tcsim exec`.

    An error in a Triton kernel is raised at its launch, as a KernelError. One in any other kernel
    is raised by the next PyTorch operator or synchronisation, or as the block ends. If no kernel
    runs, the report's `ok` is false, unless `allow` has "no-launch".

    `allow` to `sarif` are the command's flags of those names. They add to the policy of an
    enclosing block or pytest run, and override tcsim.toml.
    """
    __tracebackhide__ = True
    options = {"check": check, "seed": seed, "threads": threads, "max_steps": max_steps}
    review = current_review().refined(
        allow,
        deny,
        expect,
        warnings=warnings,
        baseline=baseline,
        update_baseline=update_baseline,
        settings=settings,
    )
    session = Session(arch, capture, options, config, review)
    card_settings = _settings(arch, sms, checked_options(seed, max_steps, threads, check))
    passed = False
    with ExitStack() as stack:
        if report is not None:
            session._tally.save(report, passed)  # No earlier verdict outlives a crash.
            stack.callback(lambda: session._tally.save(report, passed))
        # This also refuses a bad policy before any kernel runs.
        card_settings["options"]["expect"] = review.native.expect()
        if not reviews or update_baseline or sarif or baseline:
            sarif = sarif and Path(sarif).absolute()
            stack.callback(lambda: _conclude(session, passed and check, sarif or None))
        reviews.append(review)
        stack.callback(reviews.pop)
        if capture is not None:
            Path(capture).mkdir(parents=True, exist_ok=True)
            card_settings |= {"capture": str(Path(capture).absolute()), "only": only}
        log = Path(stack.enter_context(TemporaryDirectory(prefix="tcsim-"))) / "ledger"
        _load_stand_in()
        session._ledger = card.Ledger(log)
        stack.callback(setattr, session, "_ledger", None)
        stack.enter_context(card.opened(session, card_settings | {"log": str(log)}))
        stack.enter_context(_offered_to_children(config))
        hooks.install()
        if importlib.util.find_spec("triton") and not importlib.util.find_spec("torch"):
            from .triton import host_driver

            stack.enter_context(host_driver(session))
        try:
            yield session
        finally:
            session.check(last=True)
        if capture is not None and only != "*" and not any(Path(capture).iterdir()):
            session.note(f"only={only!r} matches none of the kernels that ran")
        compared = {product.get("declared") for product in session._tally.products}
        for product in [expect] if isinstance(expect, str) else expect:
            if check and product not in compared and not review.native.allows("unproved"):
                raise _core.UnsupportedError(f"no kernel was seen to store '{product}' [unproved]")
        passed = not session._tally.lacks_launch(review)


def _conclude(session: Session, is_whole: bool, sarif: File) -> None:
    review = session._review
    # A nested block sees only some of the launches that the enclosing run's baseline is for.
    is_whole &= not reviews or review.baseline != reviews[-1].baseline
    for remark in review.conclude(is_whole, sarif, sys.argv[0]):
        session._tally.add({"note": remark})
    session._tally.stale = json.loads(review.native.stale())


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


@contextmanager
def _offered_to_children(config: Choice) -> Iterator[None]:
    """Child processes get the card as they do under `tcsim exec`, and report to the same ledger."""
    folder = card.folder()
    libraries = "libcudart.so.13:libcudart.so.12:libcuda.so.1:libtcsim_cuda.so:libtcsim_libc.so"
    paths = {
        "LD_LIBRARY_PATH": str(folder),
        "LD_PRELOAD": f"{libraries}:libtcsim_build_hook.so",
        "PATH": str(folder / "bin"),
        "PYTHONPATH": str(folder / "python"),
    }
    changes = {
        name: ":".join(filter(None, [added, os.environ.get(name)])) for name, added in paths.items()
    }
    changes["TCSIM_EXEC"] = json.dumps(card.settings | {"embedded": False})
    changes["TCSIM_CONFIG"] = "all" if config == "all" else ""
    before = {name: os.environ.get(name) for name in changes}
    os.environ.update(changes)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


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
