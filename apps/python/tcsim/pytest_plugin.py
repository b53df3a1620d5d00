"""`pytest --tcsim-arch sm_100a` runs the tests on a simulated card.

With or without that option, a failing test shows the warnings of its launches, and the summary has
each warning once. A test's entries travel in its reports, which xdist sends to the controller.
"""

import json
import os
from collections.abc import Generator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest
from tcsim_card import card

from ._core import Error
from ._results import Entry, Finding, finding_from, is_quiet, observers
from ._review import Review, reviews
from ._session import Choice, Session, Tally
from ._simulate import simulate


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("tcsim").addoption
    add("--tcsim-arch", help="run on a simulated card with this chip")
    add("--tcsim-sms", type=int, metavar="N", help="give the chip fewer multiprocessors")
    add(
        "--tcsim-config",
        type=_choice,
        default=0,
        help="the autotuning configuration: a number, or values such as BLOCK_M=128,num_warps=4",
    )
    add("--tcsim-capture", metavar="DIR", help="save each launch in this folder")
    add("--tcsim-only", metavar="PATTERN", default="*", help="capture only the kernels that match")
    add("--tcsim-report", metavar="FILE", help="write the findings as JSON")
    add("--tcsim-seed", type=int, default=0, help="shuffle the order of warps and async work")
    for action, text in [("allow", "accept a rule's findings"), ("deny", "make them errors")]:
        add(
            f"--tcsim-{action}",
            action="append",
            dest="tcsim_entries",
            default=[],
            type=lambda rule, action=action: (action, rule),
            metavar="RULE",
            help=f"{text}; RULE@kernel=NAME and RULE@path=PATH say where",
        )
    add("--tcsim-warnings", choices=["brief", "full", "off", "error"], help="as --warnings")
    add("--tcsim-baseline", metavar="FILE", help="accept the known findings in this file")
    add("--tcsim-update-baseline", action="store_true", help="write the findings to the baseline")
    add("--tcsim-settings", metavar="PATH", help="the settings file, or a folder to search up from")
    add("--tcsim-sarif", metavar="FILE", help="write the findings as SARIF")
    add("--tcsim-junit", dest="xmlpath", metavar="FILE", help="another name for --junit-xml")
    add("--tcsim-no-check", action="store_true", help="do not look for races")


def _choice(text: str) -> Choice:
    if text == "all":
        return "all"
    if "=" not in text:
        return int(text)
    pairs = (pair.split("=") for pair in text.split(","))
    return {name.strip(): json.loads(value.lower()) for name, value in pairs}


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may look for the card as it is imported."""
    _start(early_config, early_config.known_args_namespace)


def pytest_configure(config: pytest.Config) -> None:
    _start(config, config.option)


def _start(config: pytest.Config, option: Any) -> None:
    if config.pluginmanager.has_plugin("tcsim-findings"):
        return
    review = Review(
        option.tcsim_entries,
        option.tcsim_warnings,
        option.tcsim_baseline,
        option.tcsim_update_baseline,
        option.tcsim_settings,
    )
    plugin = _Findings(review, option.tcsim_report, option.tcsim_sarif)
    config.pluginmanager.register(plugin, "tcsim-findings")
    stack = ExitStack()
    config.add_cleanup(stack.close)
    observers.append(plugin.observe)
    stack.callback(observers.remove, plugin.observe)
    reviews.append(review)
    stack.callback(reviews.pop)
    if option.tcsim_arch is None:
        return
    worker = os.environ.get("PYTEST_XDIST_WORKER", "")
    try:
        plugin.session = stack.enter_context(
            simulate(
                option.tcsim_arch,
                sms=option.tcsim_sms,
                config=option.tcsim_config,
                capture=option.tcsim_capture and Path(option.tcsim_capture, worker),
                only=option.tcsim_only,
                check=not option.tcsim_no_check,
                seed=option.tcsim_seed,
            )
        )
        plugin.save(passed=False)
    except (Error, OSError) as error:
        raise pytest.UsageError(str(error)) from None


class _Findings:
    def __init__(self, review: Review, report_file: str | None, sarif: str | None) -> None:
        self.review = review
        self.sarif = Path(sarif).absolute() if sarif else None
        self.remarks: list[str] = []
        self.is_partial = False
        self.report_file = report_file and Path(report_file).absolute()
        self.session: Session | None = None
        self.unsent: list[Entry] = []
        self.of_test = Tally()
        self.of_run = Tally()

    def observe(self, entry: Entry) -> None:
        self.unsent.append(entry)
        self.of_test.add(entry)

    def save(self, passed: bool) -> None:
        if self.report_file and "PYTEST_XDIST_WORKER" not in os.environ:
            self.of_run.save(self.report_file, passed)

    def checked(self, finishes: bool = False) -> Generator[None, Any, Any]:
        """An error that nothing has raised yet belongs to the test that launched its kernel."""
        __tracebackhide__ = True
        try:
            return (yield)
        finally:
            if self.session is not None:
                self.session.check(ends_test=finishes)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, Any, Any]:
        self.of_test = Tally()
        return (yield from self.checked())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, Any]:
        return (yield from self.checked(finishes=True))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, Any, Any]:
        return (yield from self.checked())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        report.tcsim_entries, self.unsent = self.unsent, []
        if self.session is not None and not report.passed:
            # The test may have ended before its own synchronisation. Later tests are not to blame.
            card.library().cudaDeviceSynchronize()
        if report.failed and (warnings := _warnings(self.of_test)):
            report.sections.append(("tcsim warnings", warnings))
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        for entry in getattr(report, "tcsim_entries", []):
            self.of_run.add(self.review.apply(entry))  # A worker counts only its own findings.

    def pytest_deselected(self) -> None:
        self.is_partial = True

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        failure = None
        try:
            if self.session is not None:
                self.session.check(last=True)
        except Error as error:
            failure = error  # It came after the last test, as from a child process.
        for entry in self.unsent:
            self.of_run.add(self.review.apply(entry))
        if failure is not None:
            self.of_run.add({"note": str(failure)})
        if session.exitstatus == 0 and self.session is not None:
            option = session.config.option
            must_launch = not option.collectonly and "PYTEST_XDIST_WORKER" not in os.environ
            if self.of_run.of_severity("error"):
                session.exitstatus = 1
            elif failure or (must_launch and self.of_run.lacks_launch(self.review)):
                session.exitstatus = 3
        if "PYTEST_XDIST_WORKER" not in os.environ and (self.session or self.of_run.launches):
            self.conclude(session)
        self.save(passed=session.exitstatus == 0)

    def conclude(self, session: pytest.Session) -> None:
        """Stale entries show only in a run that passes, and that leaves no test out by choice."""
        option = session.config.option
        chosen = option.keyword or option.markexpr or option.deselect or option.collectonly
        is_partial = self.is_partial or chosen or any("::" in arg for arg in session.config.args)
        is_whole = session.exitstatus == 0 and not (is_partial or option.tcsim_no_check)
        try:
            self.remarks = self.review.conclude(is_whole, self.sarif, ".")
            self.of_run.stale = json.loads(self.review.native.stale())
        except Error as error:
            self.remarks = [str(error)]
            session.exitstatus = pytest.ExitCode.USAGE_ERROR

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        tally = self.of_run
        if not (self.session or tally.of_severity("warning") or tally.allowed or self.remarks):
            return
        terminalreporter.section("tcsim")
        terminalreporter.write(_warnings(tally))
        for found in tally.findings.values():
            if found["severity"] == "error" and "overruled" in found["context"]:
                terminalreporter.write(found["text"])
        unchecked = [f"not checked: {part}" for part in tally.unchecked]
        for note in [*unchecked, *tally.notes, *self.remarks]:
            terminalreporter.line(f"note: {note}")
        terminalreporter.line(self.verdict())

    def verdict(self) -> str:
        launches = self.of_run.launches
        if launches == 0:
            return "no kernel ran, so none was checked"
        text = f"{launches} launch{'es' * (launches != 1)}"
        reservations = self.review.native.reservations()
        if self.session is None:
            return text + reservations
        text += f" on {self.session.arch}"
        if self.of_run.of_severity("error"):
            return f"{text}, with errors{reservations}"
        if not self.session.options["check"]:
            return f"{text}, unchecked{reservations}"
        return text + (reservations or ", with no error")


def _warnings(tally: Tally) -> str:
    """One for each thing that a kernel does wrong. The report has every place where it does so."""
    alike: dict[tuple[str, str], list[Finding]] = {}
    for found in tally.findings.values():
        if found["severity"] == "warning" and not is_quiet(found):
            alike.setdefault((found["kernel"], found["message"]), []).append(finding_from(found))
    text = ""
    for first, *others in alike.values():
        text += f"in {first.kernel or 'a kernel':.80}:\n{first.text}"
        text += f"  and at {len(others)} other place{'s' * (len(others) > 1)}\n" if others else ""
    return text
