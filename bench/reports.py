"""Reads test runners' own reports, and compares their cases with Provost's.

It shares no code with Provost's readers, so that a fault in those shows as a difference.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple
from xml.etree import ElementTree


class Case(NamedTuple):
    id: str
    status: str


def junit(text: str, separator: str = " > ") -> Iterator[Case]:
    for case in ElementTree.fromstring(text).iter("testcase"):
        tags = {child.tag for child in case}
        status = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
        yield Case(f"{case.get('classname', '')}{separator}{case.get('name')}", status)


def pytest(text: str) -> Iterator[Case]:
    # A file that is skipped whole or does not import has an entry with no class. It is not a test.
    return (case for case in junit(text, "::") if not case.id.startswith("::"))


def unittest(text: str) -> Iterator[Case]:
    progress, _, failures = text.partition("\n" + "=" * 70 + "\n")
    failed = set(re.findall(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): \w+ \(([\w.]+)\)", failures, re.MULTILINE))
    parts = re.split(r"^\w+ \(([\w.]+)\)(?= \.\.\. |$)", progress, flags=re.MULTILINE)
    for name, output in zip(parts[1::2], parts[2::2], strict=True):
        ending = re.search(r"(?:^| \.\.\. )(ok$|skipped |expected failure$)", output, re.MULTILINE)
        if name in failed or not ending:
            yield Case(name, "failed")
        else:
            yield Case(name, "passed" if ending[1] == "ok" else "skipped")


def mocha(text: str) -> Iterator[Case]:
    report = json.loads(text)
    for group, status in ("passes", "passed"), ("failures", "failed"), ("pending", "skipped"):
        for test in report[group]:
            suite = test["fullTitle"].removesuffix(test["title"]).strip()
            yield Case(f"{suite} > {test['title']}", status)


def vitest(text: str) -> Iterator[Case]:
    for file in json.loads(text)["testResults"]:
        for test in file["assertionResults"]:
            path = [file["name"].rpartition("/")[2], *test["ancestorTitles"], test["title"]]
            status = test["status"] if test["status"] in ("passed", "failed") else "skipped"
            yield Case(" > ".join(filter(None, path)), status)


def tap(text: str) -> Iterator[Case]:
    point = r"^ *(not )?ok \d+(?: - | ?)(.*)\n( +---\n(?:.*\n)*? +\.\.\.$)?"
    for failed, title, details in re.findall(point, text, re.MULTILINE):
        if re.search(r"^ +type: 'suite'$", details, re.MULTILINE):
            continue
        title = re.sub(r" # time=\S+$", "", title)
        title, *directive = re.split(r"(?:^| )# (?:SKIP|TODO)\b", title, flags=re.IGNORECASE)
        status = "skipped" if directive else "failed" if failed else "passed"
        yield Case(re.sub(r"\\([#\\])", r"\1", title), status)


def cargo(text: str) -> Iterator[Case]:
    statuses = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
    parts = re.split(
        r"^ +(?:Running (?:unittests )?|Doc-tests )(?!`.*rust(?:c|doc) )(\S+).*", text, flags=re.MULTILINE
    )
    for target, output in zip(parts[1::2], parts[2::2], strict=True):
        if "build-script" in target:
            continue
        if not re.search(r"^running \d+ tests?$", output, re.MULTILINE):
            # A target with no harness reports only by its exit code.
            yield Case(target, "failed" if "error: test failed" in output else "passed")
            continue
        for name, word in re.findall(r"^test (.+?) +\.\.\. (ok|FAILED|ignored)\b", output, re.MULTILINE):
            # trybuild prints such a line for each file that one test compiles.
            if not re.fullmatch(r"\S+\.rs(?: \[should .*\])?", name):
                name = re.sub(r" - (?:should panic|compile fail|compile)$", "", name)
                yield Case(f"{target.strip('`').rpartition('/')[2]} > {name}", statuses[word])


READERS: dict[str, Callable[[str], Iterator[Case]]] = {
    reader.__name__: reader for reader in (junit, pytest, unittest, mocha, vitest, tap, cargo)
}


def last_name(test: str, report: str) -> str:
    """The part of an id that the runner and Provost spell alike."""
    # Provost numbers a repeated id. Straight after a separator, such a number is the title itself.
    test = re.sub(r"(?<! >)(?: #\d+)+$", "", test.strip())
    if report in ("pytest", "unittest"):
        path, bracket, parameters = test.partition("[")
        return re.split(r"::|\.", path)[-1] + bracket + parameters
    parts = re.split(r" [>›](?: |$)", test)
    name = " ".join(parts[-1].split())
    if report == "vitest" and len(parts) == 1:
        # A test with no title is named by its file, and only Provost gives the file's folder.
        return name.rpartition("/")[2]
    if report == "cargo":
        return re.sub(r"^\S*/", "", re.sub(r" ?\(line \d+\)$", "", name).removesuffix(" -"))
    return name


def without_numbers(name: str) -> str:
    return re.sub(r"0x[0-9a-f]+|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d+", "0", name)


def unmatched(
    ours: list[Case], theirs: list[Case], key: Callable[[str], str]
) -> tuple[list[Case], list[Case]]:
    """Pairs cases that have one key and one status, and returns what is left of each side."""
    waiting: defaultdict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in theirs:
        waiting[key(case.id), case.status].append(case)
    left = []
    for case in ours:
        if partners := waiting[key(case.id), case.status]:
            partners.pop(0)
        else:
            left.append(case)
    return left, [case for cases in waiting.values() for case in cases]


class Comparison(NamedTuple):
    only_reference: list[Case]
    only_provost: list[Case]
    # Cases that pair only once numbers are ignored, as a name may hold a time or an address.
    loosely_paired: list[Case]
    # The part of `only_reference` that Provost did not run at all, or skipped.
    not_run: list[Case]


def compare(reference: list[Case], provost: list[Case], report: str) -> Comparison:
    def loose(test: str) -> str:
        return without_numbers(last_name(test, report))

    def ran(cases: list[Case]) -> list[Case]:
        return [Case(case.id, "ran") for case in cases if case.status != "skipped"]

    inexact, others = unmatched(reference, provost, lambda test: last_name(test, report))
    only_reference, only_provost = unmatched(inexact, others, loose)
    paired, _ = unmatched(inexact, only_reference, str)
    not_run, _ = unmatched(ran(only_reference), ran(only_provost), loose)
    return Comparison(only_reference, only_provost, paired, not_run)
