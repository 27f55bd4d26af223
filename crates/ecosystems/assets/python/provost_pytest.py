"""Reports every pytest case, and keeps pytest from stopping at a failure."""

from __future__ import annotations

import os
import sys
import traceback
from typing import Any

import provost_pytest_focus
from provost_session import Session, claim, reach_children, recorder, shorten

OVERRIDES = ["--maxfail=0", "--continue-on-collection-errors"]
# Options that stop a run, wait for a person, skip tests that passed before, or write snapshots.
SWITCHED_OFF = (
    "failedfirst", "lf", "looponfail", "snapshot_update", "stepwise", "stepwise_reset", "stepwise_skip",
    "trace", "update_snapshots", "usepdb",
)  # fmt: skip
# An option that does nothing. pytest-xdist hands it on to its workers, which tells them from the tests' own runs.
WORKER_MARK = "-pno:provost-worker"
WORKERS = "PROVOST_PYTEST_WORKERS"
USAGE_ERROR = 4
SEVERITY = ["passed", "known_failure", "skipped", "failed"]


def outcome(report: Any) -> tuple[str, str]:
    if report.failed:
        return "failed", shorten(report.longreprtext)
    if report.skipped and hasattr(report, "wasxfail"):
        return "known_failure", str(report.wasxfail)
    if report.skipped:
        reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longreprtext
        return "skipped", str(reason).replace("Skipped: ", "", 1)
    return "passed", ""


class Reporter:
    def __init__(self, session: Session, is_focused: bool) -> None:
        self.session = session
        self.is_focused = is_focused
        self.root = os.getcwd()
        self.stopped: str | None = None
        self.running: dict[str, tuple[str, str]] = {}
        self.subtests: dict[str, int] = {}
        self.called: set[str] = set()
        self.finished = 0

    def place(self, nodeid: str) -> tuple[str, str]:
        path, _, name = nodeid.partition("::")
        return os.path.normpath(os.path.join(self.root, path)), name

    def pytest_configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        for option in SWITCHED_OFF:
            if getattr(config.option, option, False):
                setattr(config.option, option, False)
        if self.is_focused and getattr(config.option, "dist", "no") != "no" and getattr(config.option, "tx", None):
            reach_children()
            os.environ[WORKERS] = "1"
            if recorder:
                recorder.share("-")

    def pytest_collectreport(self, report: Any) -> None:
        file, name = self.place(report.nodeid)
        status, detail = outcome(report)
        if report.failed:
            self.session.write(event="load_error", file=file, detail=detail)
        elif report.skipped:
            self.session.write(event="case", file=file, name=[name], status=status, detail=detail)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        file, name = self.place(nodeid)
        self.session.write(event="start", file=file, name=[name])

    def pytest_runtest_logreport(self, report: Any) -> None:
        nodeid = report.nodeid
        if report.outcome == "rerun":
            self.running.pop(nodeid, None)
            return
        file, name = self.place(nodeid)
        family = [name.partition("[")[0]]
        status, detail = outcome(report)
        subtest = type(report).__name__.lower() == "subtestreport"
        if subtest:
            number = self.subtests[nodeid] = self.subtests.get(nodeid, 0) + 1
            detail = detail and f"{report.head_line}\n{detail}"
            own = [f"{name} [subtest {number}]"]
            self.session.write(event="case", file=file, name=own, family=family, status=status, detail=detail)
            if not report.failed:
                return
        elif report.when == "call":
            self.called.add(nodeid)
        before = self.running.setdefault(nodeid, ("passed", ""))
        if SEVERITY.index(status) > SEVERITY.index(before[0]):
            self.running[nodeid] = status, detail
        # pytest-xdist reports a crashed worker with no teardown.
        if not subtest and report.when not in ("setup", "call"):
            status, detail = self.running.pop(nodeid)
            if status == "passed" and nodeid not in self.called:
                status, detail = "skipped", "the test was set up and never called"
            self.finished += 1
            shared = family if "[" in name else None
            self.session.write(event="case", file=file, name=[name], family=shared, status=status, detail=detail)

    def pytest_internalerror(self, excrepr: object) -> None:
        self.stopped = f"pytest met an internal error: {str(excrepr).strip().splitlines()[-1]}"

    def pytest_keyboard_interrupt(self, excinfo: Any) -> None:
        self.stopped = f"pytest was interrupted: {excinfo.exconly()}"

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.exitstatus == USAGE_ERROR:
            self.session.write(event="misused", detail="pytest was given a path or test id that it cannot find")
        elif self.finished < session.testscollected and not self.stopped:
            self.stopped = f"pytest ran {self.finished} of the {session.testscollected} tests that it collected"


def attach(module: Any) -> None:
    """Wraps the step that every way of starting pytest goes through. `module` is `_pytest.config`."""
    prepare = module._prepareconfig

    def prepare_with_reporter(args: Any = None, plugins: Any = None, **options: Any) -> Any:
        session = claim("pytest")
        if session is None:
            if isinstance(args, (list, tuple)) and WORKER_MARK in args and os.environ.pop(WORKERS, ""):
                plugins = [*(plugins or []), *provost_pytest_focus.plugins(module)]
                if recorder:
                    recorder.share()
            return prepare(args, plugins, **options)
        args = sys.argv[1:] if args is None else [os.fspath(args)] if isinstance(args, os.PathLike) else list(args)
        # The last option wins, and pytest-xdist hands these same arguments to its workers.
        end = args.index("--") if "--" in args else len(args)
        focus = provost_pytest_focus.plugins(module)
        reporter = Reporter(session, bool(focus))
        added = [*OVERRIDES, WORKER_MARK] if focus else OVERRIDES
        try:
            config = prepare([*args[:end], *added, *args[end:]], [*(plugins or []), reporter, *focus], **options)
        except Exception as error:
            cause = error.__cause__ or error
            detail = "".join(traceback.format_exception(type(cause), cause, cause.__traceback__, limit=-3))
            if isinstance(error, module.UsageError):
                session.write(event="misused", detail=shorten(str(error)))
            else:
                file = str(getattr(error, "path", "")) or None
                session.write(event="load_error", file=file, name=[] if file else ["pytest"], detail=shorten(detail))
            session.close(None)
            raise
        config.add_cleanup(lambda: session.close(reporter.stopped))
        return config

    module._prepareconfig = prepare_with_reporter
