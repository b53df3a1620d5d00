"""What the launches of a `simulate` block found."""

import json
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NoReturn

from tcsim_card import card

from ._core import InputError, UnsupportedError
from ._results import (
    Entry,
    Finding,
    KernelError,
    announce,
    finding_from,
    has_error,
    limit_of,
    published,
    result_of,
)
from ._review import Review, current_review
from ._run import run

Choice = int | Literal["all"] | Mapping[str, Any]


class Tally:
    """Puts entries together into the report that `tcsim exec` writes, with each finding once."""

    def __init__(self) -> None:
        self.launches = 0
        self.refused = 0
        self.findings: dict[tuple[Any, ...], dict[str, Any]] = {}
        self.allowed: dict[tuple[Any, ...], dict[str, Any]] = {}
        self.stale: dict[str, Any] = {}  # What the Review adds to the report at the end.
        self.evidence: list[dict[str, str]] = []
        self.unchecked: list[str] = []
        self.products: list[dict[str, Any]] = []
        self.notes: list[str] = []
        self.unsupported: str | None = None

    def add(self, entry: Entry) -> None:
        self.launches += entry.get("launches", 0)
        self.refused += "refused" in entry
        self.unsupported = entry.get("unsupported", self.unsupported)
        for found in entry.get("findings", []):
            self.findings.setdefault(_cause(found), found)
        for found in entry.get("allowed", []):
            self.allowed.setdefault(_cause(found), found)
        self.evidence += [e for e in entry.get("evidence", []) if e not in self.evidence]
        self.unchecked += [u for u in entry.get("unchecked", []) if u not in self.unchecked]
        products = [each | {"kernel": entry["kernel"]} for each in entry.get("products", [])]
        self.products += [each for each in products if each not in self.products]
        if "note" in entry and entry["note"] not in self.notes:
            self.notes.append(entry["note"])

    def lacks_launch(self, review: Review) -> bool:
        """Whether no kernel ran although one had to. If so, adds a note that says so."""
        if self.launches != 0 or review.native.allows("no-launch"):
            return False
        self.add({"note": "no kernel ran; if that is intended, allow it [no-launch]"})
        return True

    def of_severity(self, severity: str) -> list[Finding]:
        return [finding_from(f) for f in self.findings.values() if f["severity"] == severity]

    def report(self, passed: bool = True) -> dict[str, Any]:
        return {
            "version": 1,
            "ok": passed and not self.of_severity("error") and self.unsupported is None,
            "launches": self.launches,
            "findings": [published(found) for found in self.findings.values()],
            "allowed": [published(found) for found in self.allowed.values()],
            "mismatches": [],
            "evidence": self.evidence,
            "unchecked": self.unchecked,
            "notes": self.notes,
            "refused": self.refused,
            **self.stale,
            **({"products": self.products} if self.products else {}),
            **({} if self.unsupported is None else {"unsupported": self.unsupported}),
        }

    def save(self, file: str | PathLike[str], passed: bool) -> None:
        Path(file).write_text(json.dumps(self.report(passed), indent=2) + "\n")


def _cause(found: dict[str, Any]) -> tuple[Any, ...]:
    """A key that is equal for the unrolled copies of a source line, and a kernel's variants."""
    places = frozenset(site.get("source", site["ptx_line"]) for site in found["sites"])
    message = re.sub(r"0x[0-9a-f]+|\d+", "", found["message"]) if places else found["message"]
    return found["kind"], found["severity"], found["kernel"], message, places


@dataclass
class Session:
    arch: str
    capture: str | PathLike[str] | None
    options: dict[str, Any]
    config: Choice = 0
    _review: Review = field(default_factory=current_review, repr=False)
    _tally: Tally = field(default_factory=Tally, repr=False)
    _ledger: card.Ledger | None = field(default=None, repr=False)
    # The entries whose findings count only if nothing has read their results by the end.
    _held: dict[str, Entry] = field(default_factory=dict, repr=False)

    @property
    def findings(self) -> list[Finding]:
        """The warnings of the launches so far, each once."""
        return self._tally.of_severity("warning")

    @property
    def report(self) -> dict[str, Any]:
        """The report so far, in the format of `tcsim exec --report`."""
        return self._tally.report()

    def check(self, ends_test: bool = False, last: bool = False) -> None:
        """Raises the first error of the launches since the previous check.

        At the end of a test, and at the `last` check, work that was put off runs, and results of
        undefined values that nothing has read are errors. The `last` check also raises if a forked
        process has left work unfinished.
        """
        __tracebackhide__ = True
        if (ends_test or last) and self._ledger is not None:
            card.finish()
        entries = self._ledger.read(last) if self._ledger is not None else []
        if not (entries or ends_test or last):
            return
        if any("refused" in entry or "unsupported" in entry for entry in entries):
            card.library().cudaGetLastError()  # Else a later call would get this status.
        read = {entry["read"] for entry in entries if "read" in entry}
        self._held |= {entry["read_as"]: entry for entry in entries if _is_held(entry)}
        self._held = {key: entry for key, entry in self._held.items() if key not in read}
        entries = [entry for entry in entries if not _is_held(entry)]
        if ends_test or last:
            entries += self._held.values()
            self._held = {}
        failures = [self._record(_settled(entry, read)) for entry in entries]
        for failure in filter(None, failures):
            raise failure

    def note(self, text: str) -> None:
        self._record({"note": text})

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(reason)

    def launch_on_host(self, source: Any, metadata: Any, grid: Any, values: Any) -> None:
        __tracebackhide__ = True
        from ._triton_launch import lacks_allocator, launch_of

        if 0 in grid:
            return
        if lacks_allocator(metadata):
            reason = f"{metadata.name} needs scratch memory: on a card, call triton.set_allocator"
            if self._ledger is not None:
                raise RuntimeError(reason)
            warnings.warn(reason, stacklevel=2)  # tcsim.triton.simulate supplies the memory.
        launch = launch_of(source, metadata, grid, values, self.arch)
        if self.capture is not None:
            earlier = len(list(Path(self.capture).glob("*")))
            launch.save(Path(self.capture) / f"{earlier + 1:04}-{metadata.name:.80}")
        options = dict(self.options)
        raises = options.pop("raises", True)
        result = run(launch, raises=False, **options)
        print(result.printed, end="")
        self._tally.add(result._entry)
        if raises and not has_error(result._entry) and (limit := limit_of(result._entry)):
            raise limit
        if raises and not result.ok:
            raise KernelError(result)

    def _record(self, entry: Entry) -> Exception | None:
        entry = self._review.apply(entry)
        self._tally.add(entry)
        announce(entry)
        if "unsupported" in entry:
            return UnsupportedError(entry["unsupported"])
        if not has_error(entry):
            return limit_of(entry)
        summary = f"{entry['findings'][0]['kernel']} failed on {self.arch}"
        return KernelError(result_of(entry, False, summary, {}, ""))


def _is_held(entry: Entry) -> bool:
    return "if_unread" in entry and "refused" not in entry


def _settled(entry: Entry, read: set[str]) -> Entry:
    """Settles an entry whose meaning depends on what the program did afterwards."""
    if "unfinished" in entry:
        return {
            "unsupported": f"{entry['unfinished']} in a child process was not checked to its end"
        }
    if "if_unread" in entry and entry["read_as"] not in read:
        return entry | {"findings": entry["if_unread"]}
    return entry
