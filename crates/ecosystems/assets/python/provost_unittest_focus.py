"""Makes unittest load and run only the selected tests."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatch
from typing import Any

from provost_selection import Selection


def leaves(test: Any) -> Iterator[Any]:
    if isinstance(test, Iterable):
        for child in test:
            yield from leaves(child)
    else:
        yield test


class Selector:
    def __init__(self, selection: Selection) -> None:
        self.selection = selection
        # The tests that were loaded from a selected file, wherever their classes are defined.
        self.loaded: dict[int, Any] = {}
        names = [test.rpartition(" > ")[2].split(".") for test in selection.tests if "::" not in test]
        self.words = {word for name in names for word in name}
        self.modules = {"".join(name[-3:-2]) for name in names if len(name) > 1}
        self.has_repeats = any(" #" in test for test in selection.tests)

    def needs(self, path: str, pattern: str) -> bool:
        """Whether discovery must import the file at `path`."""
        if self.selection.has_file(path) or os.path.splitext(os.path.basename(path))[0] in self.words:
            return True
        # A test of a module that discovery passes over may have been imported by any file.
        if self.has_repeats or not all(fnmatch(f"{module}.py", pattern) for module in self.modules):
            return True
        with open(path, "rb") as file:
            return bool(self.modules) and b"load_tests" in file.read()

    def attach(self, loader: Any, is_outermost: Callable[[], bool]) -> None:
        """Wraps the class `loader`. It behaves as usual for the tests' own use of it."""
        match, load = loader._match_path, loader.loadTestsFromModule

        def match_selected(this: Any, name: str, path: str, pattern: str) -> bool:
            return bool(match(this, name, path, pattern)) and (not is_outermost() or self.needs(path, pattern))

        def load_and_note(this: Any, module: Any, *args: Any, **named: Any) -> Any:
            suite = load(this, module, *args, **named)
            if is_outermost() and self.selection.has_file(getattr(module, "__file__", None)):
                self.loaded.update((id(test), test) for test in leaves(suite))
            return suite

        loader._match_path, loader.loadTestsFromModule = match_selected, load_and_note

    def prune(self, test: Any, name: Callable[[Any], str]) -> bool:
        """Takes what was not selected out of a suite. False if nothing of `test` is left."""
        if isinstance(test, Iterable):
            # Django's parallel suite has `subsuites`.
            children = getattr(test, "subsuites", getattr(test, "_tests", None))
            if isinstance(children, list):
                children[:] = [child for child in children if self.prune(child, name)]
            return children != []
        if not hasattr(test, "id") or id(test) in self.loaded or type(test).__name__ == "_FailedTest":
            return True
        module = sys.modules.get(type(test).__module__)
        files = [getattr(module, "__file__", None), getattr(getattr(test, "_dt_test", None), "filename", None)]
        folder = self.selection.relative(os.getcwd())
        return any(map(self.selection.has_file, files)) or self.selection.has_test(
            f"{folder} > {name(test)}" if folder else name(test)
        )
