"""Reports every unittest case, and keeps unittest from stopping at a failure."""

from __future__ import annotations

import os
import sys
import traceback
from collections.abc import Iterator
from typing import Any

import provost_selection
from provost_session import Session, claim, recorder, shorten
from provost_unittest_focus import Selector, leaves

STATUSES = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "known_failure",
    "addUnexpectedSuccess": "failed",
}


def script_module() -> str:
    """The name that the running script would have if it were imported."""
    path = os.path.relpath(getattr(sys.modules["__main__"], "__file__", "__main__"))
    return os.path.splitext(path)[0].replace(os.sep, ".")


class Observed:
    """Stands in for a suite, to see the result object of whichever runner calls it."""

    def __init__(self, suite: Any, session: Session, selector: Selector | None) -> None:
        self.suite = suite
        self.session = session
        self.script = script_module()
        if selector:
            selector.prune(suite, self.name)
        # Django's parallel suite tells of each test some time after another process has run it.
        session.omits_failures = not hasattr(suite, "subsuites")
        # A suite lets go of each test once it has run.
        self.waiting = dict.fromkeys(self.name(test) for test in leaves(suite) if hasattr(test, "id"))
        self.current: Any = None
        self.outcome: tuple[str, str] | None = None
        # A test with a skipped subtest gets no outcome of its own, and takes the best of theirs.
        self.implied = "cut_off", ""
        self.subtests = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self.suite, name)

    def __iter__(self) -> Iterator[Any]:
        yield from self.suite

    def __call__(self, result: Any) -> Any:
        result.failfast = False
        self.result = result
        for method in ["startTest", "stopTest", "addSubTest", *STATUSES]:
            if hasattr(result, method):
                self.listen(method)
        return self.suite(result)

    def name(self, test: Any) -> str:
        return str(test.id()).replace("__main__", self.script, 1)

    def listen(self, method: str) -> None:
        original = getattr(self.result, method)

        def listener(test: Any, *args: Any, **named: Any) -> Any:
            self.hear(method, test, [*args, *named.values()])
            return original(test, *args, **named)

        setattr(self.result, method, listener)

    def explain(self, cause: Any, test: Any) -> str:
        if not isinstance(cause, tuple):
            return str(cause)
        # The runner's own formatter leaves out its frames.
        formatter = getattr(self.result, "_exc_info_to_string", None)
        return shorten(formatter(cause, test) if formatter else "".join(traceback.format_exception(*cause)))

    def hear(self, method: str, test: Any, args: list[Any]) -> None:
        if type(test).__name__ == "_FailedTest":
            self.waiting.pop(self.name(test), None)
            if method == "addError":
                self.session.write(event="load_error", name=[test._testMethodName], detail=self.explain(args[0], test))
        elif method == "startTest":
            self.current, self.outcome, self.implied, self.subtests = test, None, ("cut_off", ""), 0
            self.session.write(event="start", name=[self.name(test)])
            self.settle(keep=True)
        elif method == "stopTest":
            if test is self.current:
                status, detail = self.outcome or self.implied
                self.finish(self.name(test), status, detail)
                self.settle(keep=status == "passed")
            self.current = None
        elif method == "addSubTest":
            self.subtest(args[0], "failed" if args[1] else "passed", self.explain(args[1] or "", test))
        else:
            status, detail = STATUSES[method], self.explain(args[0], test) if args else ""
            if method == "addUnexpectedSuccess":
                detail = "the test is marked as an expected failure, and passed"
            if type(test).__name__ == "_SubTest":
                self.subtest(test, status, detail)
            elif type(test).__name__ == "_ErrorHolder":
                self.fixture(self.name(test), status, detail)
                self.settle(keep=False)
            elif test is not self.current:
                self.finish(self.name(test), status, detail)
            elif self.outcome is None or self.outcome[0] != "failed":
                self.outcome = status, detail

    def settle(self, keep: bool) -> None:
        """Keeps or drops the lines that have run since the last call."""
        if recorder and self.session.omits_failures:
            recorder.hits.settle(keep)

    def finish(self, name: str, status: str, detail: str) -> None:
        self.waiting.pop(name, None)
        self.session.write(event="case", name=[name], status=status, detail=detail)

    def subtest(self, subtest: Any, status: str, detail: str) -> None:
        self.subtests += 1
        parent = self.name(subtest.test_case)
        detail = detail and f"{subtest.id()}\n{detail}"
        own = f"{parent} [subtest {self.subtests}]"
        self.session.write(event="case", name=[own], family=[parent], status=status, detail=detail)
        if status == "failed" and self.outcome is None:
            self.outcome = status, detail
        elif self.implied[0] != "passed":
            self.implied = status, detail

    def fixture(self, label: str, status: str, detail: str) -> None:
        """A label is like `setUpClass (module.Class)`. Tests that it kept from running share its outcome."""
        step, _, owner = label.rstrip(")").partition(" (")
        held = [name for name in self.waiting if name.startswith(f"{owner}.")] if step.startswith("setUp") else []
        for name in held:
            self.finish(name, status, detail)
        if not held and status == "failed":
            self.session.write(event="load_error", name=[label], detail=detail)

    def stopped(self) -> str | None:
        return f"unittest stopped before {next(iter(self.waiting))}" if self.waiting else None


def attach(unittest: Any) -> None:
    """Wraps both entry points: `unittest.main`, which also loads the tests, and a runner used directly."""
    start, run_tests, run = unittest.TestProgram.__init__, unittest.TestProgram.runTests, unittest.TextTestRunner.run
    selection = provost_selection.load()
    selector = Selector(selection) if selection else None
    # Holds the session of `unittest.main` while that loads the tests.
    loading: list[Session] = []
    if selector:
        selector.attach(unittest.TestLoader, lambda: bool(loading) or "PROVOST_REPORTS" in os.environ)

    def start_in_session(program: Any, *args: Any, **named: Any) -> None:
        session = program.provost_session = claim("unittest")
        loading[:] = [session] if session else []
        try:
            start(program, *args, **named)
        except Exception:
            if session and not hasattr(program, "test"):
                session.write(event="load_error", name=["unittest"], detail=shorten(traceback.format_exc(limit=-3)))
                session.close(None)
            raise

    def run_tests_observed(program: Any) -> None:
        session = getattr(program, "provost_session", None)
        if session is None:
            run_tests(program)
            return
        loading.clear()
        observed = program.test = Observed(program.test, session, selector)
        try:
            run_tests(program)
        finally:
            program.provost_session = None
            session.close(observed.stopped())

    def run_observed(runner: Any, test: Any) -> Any:
        session = claim("unittest")
        if session is None:
            return run(runner, test)
        observed = Observed(test, session, selector)
        try:
            return run(runner, observed)
        finally:
            session.close(observed.stopped())

    unittest.TestProgram.__init__ = start_in_session
    unittest.TestProgram.runTests = run_tests_observed
    unittest.TextTestRunner.run = run_observed
