"""Attaches Provost's reporters to pytest and unittest, if and when either is imported, and starts coverage."""

from __future__ import annotations

import os
import sys

# Every Python process that the command starts loads this file, so it imports next to nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
SCRATCH = os.path.dirname(HERE)
# What to do with each of these modules once it has loaded.
hooks: dict[str, Callable[[ModuleType], None]] = {}
modules: dict[str, Any] = {}


def load(name: str) -> Any:
    """Imports one of the files beside this one."""
    if name not in modules:
        # A runner may have replaced sys.path by now.
        sys.path.append(HERE)
        try:
            modules[name] = __import__(name)
        finally:
            sys.path.remove(HERE)
    return modules[name]


def start_coverage() -> None:
    listing = f"{SCRATCH}/focus/python.watched"
    if hasattr(sys, "addaudithook") and os.path.exists(listing):
        coverage = load("provost_coverage")
        recorder = coverage.recorder = coverage.Recorder(SCRATCH, coverage.read(listing), load)
        recorder.start()
        hooks.update({"subprocess": recorder.attach_subprocess, "_pytest.assertion.rewrite": recorder.attach_rewriter})


class Watcher:
    """An import hook that finds nothing itself, and calls a module's hook once the module has loaded."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in hooks:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.origin is None or not isinstance(spec.loader, SourceFileLoader):
            return None

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                hooks[name](module)

        spec.loader = Loader(name, spec.origin)
        return spec


def load_shadowed() -> None:
    """Runs the `sitecustomize` that Python would have found in place of this one."""
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


if "PROVOST_REPORTS" in os.environ:
    hooks["unittest"] = lambda module: load("provost_unittest").attach(module)
if "PROVOST_REPORTS" in os.environ or "PROVOST_PYTEST_WORKERS" in os.environ:
    hooks["_pytest.config"] = lambda module: load("provost_pytest").attach(module)
start_coverage()
sys.meta_path.insert(0, Watcher())
for loaded in hooks.keys() & sys.modules.keys():
    hooks[loaded](sys.modules[loaded])
load_shadowed()
