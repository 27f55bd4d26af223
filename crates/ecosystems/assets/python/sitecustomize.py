"""Attaches Provost's reporters to pytest and unittest, if and when either is imported."""

from __future__ import annotations

import os
import sys

# Every Python process that the command starts loads this file, so it imports next to nothing.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))
REPORTERS = {"_pytest.config": "provost_pytest", "unittest": "provost_unittest"}


def attach(name: str, module: ModuleType) -> None:
    # A runner may have replaced sys.path by now.
    sys.path.append(HERE)
    try:
        __import__(REPORTERS[name]).attach(module)
    finally:
        sys.path.pop()


class Watcher:
    """An import hook that finds nothing itself, and calls `attach` once a runner has loaded."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in REPORTERS or "PROVOST_REPORTS" not in os.environ:
            return None
        from importlib.machinery import PathFinder, SourceFileLoader

        spec = PathFinder.find_spec(name, path, target)
        if spec is None or spec.origin is None or not isinstance(spec.loader, SourceFileLoader):
            return None

        class Loader(SourceFileLoader):
            def exec_module(self, module: ModuleType) -> None:
                super().exec_module(module)
                attach(name, module)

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


sys.meta_path.insert(0, Watcher())
for loaded in REPORTERS.keys() & sys.modules.keys():
    attach(loaded, sys.modules[loaded])
load_shadowed()
