"""Carries coverage into a Python that a test starts, whatever environment the test gives it."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from provost_coverage import TABLE, Recorder, read

# With one of these options, Python loads no `sitecustomize` of ours.
ISOLATED = re.compile(r"(python|pypy)[\d.]*( -\w+)* -[a-zA-Z]*[IES]\b")
PYTHON = re.compile(r"(^|[\s/])(python|pypy)[\d.]*(\s|$)")


def starts_python(words: list[str], folders: str) -> bool:
    """Whether the command names Python, or is a script for it."""
    if PYTHON.search(" ".join(words)):
        return True
    program = words[0].split()[0]
    paths = [program] if "/" in program else [f"{folder}/{program}" for folder in folders.split(":")]
    with open(next(filter(os.path.isfile, paths)), "rb") as file:
        return bool(re.match(rb"#![^\n]*python", file.read(200)))


def doubt_what_is_named(recorder: Recorder, words: list[str]) -> None:
    """An isolated Python may run any watched file whose module or package its command or its script names."""
    scripts = [read(word).decode(errors="replace") for word in words if word.endswith(".py") and os.path.isfile(word)]
    named = set(re.findall(r"\w+", " ".join([*words[1:], *scripts]).replace(recorder.repository, "")))
    for file in recorder.files:
        if named.intersection(file.path[len(recorder.repository) : -len(".py")].split("/")):
            recorder.hits.doubt(file.start)


def environment(recorder: Recorder, command: Any, given: Mapping[Any, Any] | None) -> Mapping[Any, Any] | None:
    """The environment with which to start `command`, in place of `given`."""
    here = f"{recorder.scratch}/python"
    try:
        words = [os.fsdecode(word) for word in (command if isinstance(command, (list, tuple)) else [command])]
        if ISOLATED.search(" ".join(words)):
            doubt_what_is_named(recorder, words)
            return given
        env = {os.fsdecode(name): value for name, value in (os.environ if given is None else given).items()}
        paths = os.fsdecode(env.get("PYTHONPATH", ""))
        if (TABLE in env and here in paths.split(":")) or not starts_python(words, os.fsdecode(env.get("PATH", ""))):
            return given
    except Exception:
        # What is wrong with the command is for `subprocess` to say.
        return given
    return {**env, TABLE: recorder.shared, "PYTHONPATH": f"{here}:{paths}" if paths else here}
