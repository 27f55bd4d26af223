"""The pytest plugins that run only the selected tests, and that tell coverage which tests passed."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import provost_selection
from provost_session import recorder


def hook(**options: bool) -> Any:
    """Does what `pytest.hookimpl` does, which cannot be imported while pytest itself is loading."""

    def mark(function: Any) -> Any:
        function.pytest_impl = options
        return function

    return mark


class Selector:
    def __init__(self, selection: provost_selection.Selection) -> None:
        self.selection = selection
        named = (os.path.normpath(os.path.join(selection.root, test.partition("::")[0])) for test in selection.tests)
        self.paths: set[str] = set()
        for path in [*selection.files, *named]:
            while path not in self.paths:
                self.paths.add(path)
                path = os.path.dirname(path)

    def ignores(self, path: str, config: Any) -> bool | None:
        # The id of a test outside pytest's root does not say which file holds it.
        if not path.startswith(os.path.join(root_of(config), "")):
            return None
        # Before version 8, pytest reaches a package's files through its `__init__.py`.
        wanted = os.path.dirname(path) if os.path.basename(path) == "__init__.py" else path
        return None if wanted in self.paths or os.path.realpath(wanted) in self.paths else True

    def keeps(self, item: Any) -> bool:
        path, _, name = item.nodeid.partition("::")
        file = os.path.normpath(os.path.join(root_of(item.config), path))
        return (
            self.selection.has_file(str(getattr(item, "path", None) or item.fspath))
            or self.selection.has_test("::".join(filter(None, [self.selection.relative(file), name])))
            # pytest-dependency skips a test unless those that it depends on have run.
            or item.get_closest_marker("dependency") is not None
        )

    # Other plugins have by now given the tests their final ids.
    @hook(trylast=True)  # type: ignore[untyped-decorator]
    def pytest_collection_modifyitems(self, config: Any, items: list[Any]) -> None:
        kept: list[Any] = []
        dropped: list[Any] = []
        for item in items:
            (kept if self.keeps(item) else dropped).append(item)
        items[:] = kept
        config.hook.pytest_deselected(items=dropped)


class SelectorSince7(Selector):
    @hook(tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_ignore_collect(self, collection_path: Any, config: Any) -> bool | None:
        return self.ignores(str(collection_path), config)


class SelectorBefore7(Selector):
    @hook(tryfirst=True)  # type: ignore[untyped-decorator]
    def pytest_ignore_collect(self, path: Any, config: Any) -> bool | None:
        return self.ignores(str(path), config)


class Attributor:
    """Keeps the lines that a test ran only if it passes."""

    def __init__(self, hits: Any) -> None:
        self.hits = hits
        self.passed = True

    def pytest_runtest_logstart(self) -> None:
        self.hits.settle(keep=True)
        self.passed = True

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.outcome == "rerun":
            self.hits.settle(keep=False)
        elif report.failed or (report.skipped and type(report).__name__.lower() != "subtestreport"):
            self.passed = False

    def pytest_runtest_logfinish(self) -> None:
        self.hits.settle(keep=self.passed)

    @hook(hookwrapper=True)  # type: ignore[untyped-decorator]
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        """A fixture that tests share is set up during the first of them, which may be the only one that fails."""
        if fixturedef.scope == "function":
            yield
            return
        earlier = self.hits.take()
        outcome: Any = yield
        self.hits.settle(keep=outcome.excinfo is None)
        self.hits.put_back(earlier)


def root_of(config: Any) -> str:
    return str(getattr(config, "rootpath", None) or config.rootdir)


def plugins(module: Any) -> list[object]:
    """The plugins that this run's focus calls for. `module` is `_pytest.config`."""
    found: list[object] = []
    selection = provost_selection.load()
    if selection:
        hookspec = module._pytest.hookspec.pytest_ignore_collect
        is_recent = "collection_path" in hookspec.__code__.co_varnames
        found.append((SelectorSince7 if is_recent else SelectorBefore7)(selection))
    if recorder:
        found.append(Attributor(recorder.hits))
    return found
