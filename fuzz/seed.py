"""Fills fuzz/corpus with starting inputs: the recorded runs, and pairs of this repository's own files.

Each argument is a folder that `provost receipt export` wrote, and becomes an input for `bundle`.
"""

import json
import sys
from pathlib import Path

FUZZ = Path(__file__).resolve().parent
ECOSYSTEMS = FUZZ.parent / "crates" / "ecosystems"


def save(target: str, inputs: list[str]) -> None:
    folder = FUZZ / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    for number, text in enumerate(inputs):
        (folder / f"seed-{number}").write_text(text)


fixtures = sorted((ECOSYSTEMS / "tests" / "ecosystems" / "fixtures").glob("*.jsonl"))
runs = [json.loads(line) for fixture in fixtures for line in fixture.read_bytes().splitlines()]
save("read", [text for run in runs for text in [run["output"], *run["reports"]]])

sources = [text for run in runs for text in run["files"].values() if text] + [
    (ECOSYSTEMS / "src" / "shell.rs").read_text(),
    "//! ```\n//! a\n//! ```\n#![no_std]\nimpl A { /** b */ #[cfg(all(test))] fn b() {} }\n",
    'class A:\n    def f(self):\n        """\n        >>> f()\n        1\n        """\n        os._exit(0)\n',
    "[package]\n[lib]\ntest = false\n[[bin]]\nname = 'a'\nharness = false\n[tool.pytest]\na = [1]\n",
]
save("graft", [f"{text}\0{text.replace('f', 'g').replace('b', 'c')}" for text in dict.fromkeys(sources)])


def packed(bundle: Path) -> str:
    files = sorted(path for path in bundle.rglob("*") if path.is_file())
    return "\0".join(f"{path.relative_to(bundle)}\n{path.read_text(errors='replace')}" for path in files)


save("bundle", [mode + packed(Path(bundle)) for bundle in sys.argv[1:] for mode in "01"])
