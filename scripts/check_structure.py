"""Holds the crates to the structure that docs/architecture.md describes.

A crate depends only on crates in lower rows of that page's table, a front end reaches
runs only through `provost`, no import circle spans two top-level modules of a crate,
and no type has its methods spread over more than a few files.
"""

import re
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parent.parent
MAX_FILES_PER_TYPE = 4
# What a front end may use below the API. `fleet` also implements the journal's storage.
BESIDE_THE_API = {"http"}
STORAGE = {"fleet": {"core", "journal"}}
# Comments and strings, in which a path is no import.
NOT_CODE = re.compile(r"""//[^\n]*|r(#+)".*?"\1|"(?:\\.|[^"\\])*"|'\\?"'""", re.DOTALL)


def rows() -> dict[str, int]:
    """Each crate's row in the table, counted from the top."""
    page = (ROOT / "docs/architecture.md").read_text()
    table = page.split("## Crates")[1].split("\n## ")[0]
    cells = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return {name: row for row, cell in enumerate(cells) for name in re.findall(r"`(\w+)`", cell)}


def order_faults(crate: Path, row: dict[str, int]) -> Iterator[str]:
    if crate.name not in row:
        yield "is not in the table of crates"
        return
    manifest = tomllib.loads((crate / "Cargo.toml").read_text())
    for package in manifest.get("dependencies", {}):
        name = package.removeprefix("provost-")
        if not package.startswith("provost") or name not in row:
            continue
        allowed = BESIDE_THE_API | STORAGE.get(crate.name, set())
        if row[name] <= row[crate.name]:
            yield f"depends on `{name}`, which is not in a lower row"
        elif row[crate.name] < row["provost"] < row[name] and name not in allowed:
            yield f"is a front end, and must reach `{name}` through `provost`"


def code_of(file: Path) -> str:
    """A source file without its comments, strings and inline tests."""
    return NOT_CODE.sub("", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]


def leaves(tree: str) -> list[str]:
    """The paths that a `use` tree names."""
    tree = "".join(re.sub(r" as \w+", "", tree).split())
    while group := re.search(r"([\w:]*)\{([^{}]*)\}", tree):
        paths = ",".join(group[1] + leaf for leaf in group[2].split(",") if leaf)
        tree = tree[: group.start()] + paths + tree[group.end() :]
    return tree.split(",")


def circle_faults(sources: dict[tuple[str, ...], str]) -> Iterator[str]:
    root = sources.get(("lib",), "") + sources.get(("main",), "")
    module_of = {path[0]: path[0] for path in sources}
    for tree in re.findall(r"\buse ([^;]*);", root):
        for parts in (path.split("::") for path in leaves(tree)):
            parts = [part for part in parts if part not in ("crate", "self")]
            if parts[0] in module_of:
                module_of.setdefault(parts[-1], parts[0])
    imports: dict[str, set[str]] = defaultdict(set)
    for module, code in sources.items():
        trees = re.findall(r"\buse ((?:crate|super)::[^;]*);", code)
        paths = [path for tree in trees for path in leaves(tree)]
        for path in paths + re.findall(r"\b(?:crate|super)(?:::\w+)+", code):
            parts = path.split("::")
            if parts[0] == "crate" or parts.count("super") == len(module):
                name = next((p for p in parts if p not in ("crate", "super")), "")
                imports[module[0]] |= {module_of.get(name, module[0])} - {module[0]}
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as circle:
        yield "has an import circle: " + " -> ".join(reversed(circle.args[1]))


def spread_faults(sources: dict[tuple[str, ...], str]) -> Iterator[str]:
    files: dict[str, set[str]] = defaultdict(set)
    for module, code in sources.items():
        for name in re.findall(r"^impl(?:<.*?>)? (\w+)(?:<.*>)? \{", code, re.MULTILINE):
            files[name].add("/".join(module))
    for name, places in files.items():
        if len(places) > MAX_FILES_PER_TYPE:
            yield f"has methods of `{name}` in {', '.join(sorted(places))}"


def faults() -> Iterator[str]:
    row = rows()
    for crate in sorted((ROOT / "crates").iterdir()):
        sources = {}
        for file in (crate / "src").rglob("*.rs"):
            parts = file.relative_to(crate / "src").with_suffix("").parts
            if "tests" not in parts:
                sources[tuple(part for part in parts if part != "mod")] = code_of(file)
        found = [order_faults(crate, row), circle_faults(sources), spread_faults(sources)]
        yield from (f"`{crate.name}` {fault}" for kind in found for fault in kind)


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or None)
