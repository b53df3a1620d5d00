"""The results of a run: findings, buffers and errors."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from . import _core
from ._native import Array


class _Printable:
    text: str

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        colours = {"error": "crimson", "mismatch": "crimson", "warning": "darkorange"}
        lines = []
        for line in self.text.splitlines():
            colour = next((c for start, c in colours.items() if line.startswith(start)), "inherit")
            lines.append(f'<span style="color:{colour}">{html.escape(line)}</span>')
        return "<pre>" + "\n".join(lines) + "</pre>"


@dataclass(frozen=True)
class Site:
    """One warp at one instruction. `source` is like "kernel.py:88", where the PTX says."""

    ptx_line: int
    instruction: str
    cta: list[int]
    warp: int
    note: str
    source: str = ""
    inlined: Sequence[str] = ()
    code: str = ""


@dataclass(frozen=True, repr=False)
class Finding(_Printable):
    kind: str
    severity: str
    message: str
    help: str
    sites: list[Site]
    text: str
    kernel: str = ""
    rule: str = ""  # Such as "race/between-warps"; see `tcsim rules`.


def finding_from(described: dict[str, Any]) -> Finding:
    """Converts a finding of a JSON report, to which the caller has added `text`."""

    def known(kind: Any, members: dict[str, Any]) -> dict[str, Any]:
        return {f.name: members[f.name] for f in fields(kind) if f.name in members}

    sites = [Site(**known(Site, site)) for site in described["sites"]]
    return Finding(**known(Finding, described | {"sites": sites}))


@dataclass(frozen=True, repr=False)
class Result(_Printable):
    """`report` is the command's JSON report. `buffers` are as the kernel left them."""

    ok: bool
    findings: list[Finding]
    buffers: dict[str, Array]
    printed: str
    report: dict[str, Any]
    text: str
    _entry: dict[str, Any] = field(default_factory=dict, compare=False)


@dataclass(frozen=True, repr=False)
class Explanation(_Printable):
    """`mmas` and `expression` are as `tcsim why --json` gives them."""

    mmas: list[dict[str, Any]]
    text: str
    expression: dict[str, Any] | None = None


class KernelError(_core.Error):
    """The kernel has an error finding, or an output is not as its launch folder expects."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result
        self.findings = result.findings


# An entry of the ledger, as sim/session/verdict.h and sim/rules/review.h describe.
Entry = dict[str, Any]
observers: list[Callable[[Entry], None]] = []


def published(found: dict[str, Any]) -> dict[str, Any]:
    """A finding as reports have it."""
    return {key: value for key, value in found.items() if key not in ("text", "context")}


def result_of(
    entry: Entry, ok: bool, ending: str, buffers: dict[str, Array], printed: str
) -> Result:
    """`entry` has been through a Review. The result's text has its findings, and then `ending`."""
    report = {key: entry[key] for key in entry if key not in ("hidden", "limits", "kernel")}
    for name in ("findings", "allowed"):
        report[name] = [published(found) for found in entry[name]]
    text = "".join(found["text"] for found in entry["findings"] if not is_quiet(found))
    return Result(
        ok,
        [finding_from(found) for found in entry["findings"]],
        buffers,
        printed,
        report | {"ok": ok},
        text + ending,
        entry | {"launches": 1},
    )


def is_quiet(found: dict[str, Any]) -> bool:
    """Whether a finding is a warning in generated code, which is only counted."""
    return bool(found["context"].get("quiet"))


def has_error(entry: Entry) -> bool:
    return any(found["severity"] == "error" for found in entry["findings"])


def announce(entry: Entry) -> None:
    for observe in observers:
        observe(entry)


def limit_of(entry: Entry) -> Exception | None:
    """The error for what a judged entry says was left unchecked, unless that is allowed."""
    return _core.UnsupportedError(f"not checked: {entry['limits'][0]}") if entry["limits"] else None
