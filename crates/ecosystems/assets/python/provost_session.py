"""Writes one runner's events to a report, a line at a time so that an early exit loses none."""

from __future__ import annotations

import os
import sys
from json import JSONEncoder
from os import getpid, write
from time import time_ns
from typing import Any

ADDED = "PROVOST_ADDED_"
MAX_DETAIL_CHARS = 8000
# Bound here, like `write` above, because tests replace such functions with mocks.
encode = JSONEncoder().encode
HERE = os.path.dirname(os.path.abspath(__file__))
# The `Recorder` of this process, or None if no lines are watched.
recorder: Any = getattr(sys.modules.get("provost_coverage"), "recorder", None)


def shorten(text: str) -> str:
    half = MAX_DETAIL_CHARS // 2
    return text if len(text) <= MAX_DETAIL_CHARS else f"{text[:half]}\n...\n{text[-half:]}"


def reach_children() -> None:
    """Has each Python that this process starts load `sitecustomize`. It attaches no reporter there."""
    paths = os.environ.get("PYTHONPATH", "")
    if HERE not in paths.split(":"):
        os.environ["PYTHONPATH"] = f"{HERE}:{paths}" if paths else HERE


class Session:
    """While one is open the environment has no instrumentation but coverage, so nested runners run as usual."""

    def __init__(self, runner: str, folder: str) -> None:
        self.pid = getpid()
        self.saved = {"PROVOST_REPORTS": os.environ.pop("PROVOST_REPORTS")}
        for marker in [name for name in os.environ if name.startswith(ADDED)]:
            name = marker[len(ADDED) :]
            added = self.saved[marker] = os.environ.pop(marker)
            if name in os.environ:
                self.saved[name] = os.environ.pop(name)
                rest = self.saved[name].replace(added, "").strip(": ").replace("::", ":")
                if rest:
                    os.environ[name] = rest
        path = os.path.join(folder, f"{time_ns()}-{self.pid}.report")
        self.file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self.write(provost=runner, dir=os.getcwd())
        self.omits_failures = True
        if recorder:
            reach_children()
            recorder.share()

    def write(self, **event: object) -> None:
        # A test that forks leaves a second copy of the runner, whose word does not count.
        if getpid() == self.pid:
            write(self.file, f"{encode(event)}\n".encode())

    def close(self, stopped: str | None) -> None:
        if stopped:
            self.write(event="stopped", detail=shorten(stopped))
        if recorder and getpid() == self.pid:
            recorder.load("provost_lines").report(recorder, self.omits_failures)
            recorder.unshare()
        self.write(event="end")
        os.close(self.file)
        os.environ.update(self.saved)


def claim(runner: str) -> Session | None:
    """Opens a session, unless this runner was started by another's tests."""
    folder = os.environ.get("PROVOST_REPORTS")
    return Session(runner, folder) if folder else None
