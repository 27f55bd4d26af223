"""Says which tests a run was asked for, if it was not asked for all."""

from __future__ import annotations

import json
import os

SCRATCH = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))


class Selection:
    def __init__(self, root: str, files: list[str], tests: list[str]) -> None:
        self.root = root
        self.files = {*files, *map(os.path.realpath, files)}
        self.tests = set(tests)

    def relative(self, path: str) -> str:
        """An absolute path as ids have it."""
        relative = os.path.relpath(path, self.root)
        return "" if relative == "." else relative

    def has_file(self, path: str | None) -> bool:
        return bool(path and self.files) and os.path.abspath(path or "") in self.files

    def has_test(self, name: str) -> bool:
        """Ids leave out the folders that differ from one run to the next, so `name` is compared without them."""
        portable = name.replace(SCRATCH, "<scratch>").replace(f"file://{self.root}/", "").replace(f"{self.root}/", "")
        return portable.encode(errors="backslashreplace").decode() in self.tests


def load() -> Selection | None:
    try:
        with open(os.path.join(SCRATCH, "focus", "selection.json"), encoding="utf-8") as file:
            return Selection(**json.load(file))
    except FileNotFoundError:
        return None
