"""The project's policy and baseline, as sim/rules/review.h applies them."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from . import _core
from ._results import Entry

File = str | PathLike[str] | None


@dataclass
class Review:
    """`entries` are pairs of "allow" or "deny" and a rule. The rest are the command's flags."""

    entries: list[tuple[str, str]] = field(default_factory=list)
    warnings: str | None = None
    baseline: File = None
    update_baseline: bool = False
    settings: File = None
    expect: list[str] = field(default_factory=list)
    folder: str = field(default_factory=os.getcwd)

    @cached_property
    def native(self) -> _core.Review:
        """Reads the settings and the baseline when it is first needed."""
        options = {
            "entries": self.entries,
            "folder": self.folder,
            "settings": os.fspath(self.settings or ""),
            "warnings": self.warnings or "",
            "baseline": os.fspath(self.baseline or ""),
            "update_baseline": self.update_baseline,
            "expect": self.expect,
        }
        return _core.Review(_to_json(options))

    def refined(
        self, allow: Iterable[str], deny: Iterable[str], expect: Iterable[str] = (), **options: Any
    ) -> "Review":
        """A Review with more entries, and with each of the options that is set."""
        entries = [
            (action, rule)
            for action, rules in (("allow", allow), ("deny", deny))
            for rule in ([rules] if isinstance(rules, str) else rules)
        ]
        products = [expect] if isinstance(expect, str) else list(expect)
        changes = {name: value for name, value in options.items() if value}
        for name in changes.keys() & {"baseline", "settings"}:
            changes[name] = Path(changes[name]).absolute()
        return replace(
            self, entries=self.entries + entries, expect=self.expect + products, **changes
        )

    def apply(self, entry: Entry) -> Entry:
        judged: Entry = json.loads(self.native.apply(_to_json(entry)))
        return judged

    def conclude(self, is_whole: bool, sarif: File, program: str) -> list[str]:
        """Writes the baseline and the SARIF file, if asked to. Returns the closing remarks."""
        remarks = self.native.conclude(is_whole)
        if sarif is not None:
            self.native.write_sarif(sarif, self.folder, program, is_whole)
        return remarks


# The Reviews of the pytest plugin and of the open `simulate` blocks, the innermost last.
reviews: list[Review] = []


def current_review() -> Review:
    return reviews[-1] if reviews else Review()


def _to_json(value: Any) -> str:
    """A file name that is not UTF-8 has lone surrogates, which JSON cannot carry."""
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
