"""Compares, test by test, what Provost finds in fresh clones with what their documented commands give.

The list is TOML, with one [[repository]] table for each:

  name       OWNER/NAME; its clone is CLONES/NAME
  commit     the commit to test
  source     the file of the repository that gives the commands
  install    shell commands, which must succeed; .venv/bin is first on their PATH
  test       shell commands; each writes its report to $REPORT, or else prints it
  report     pytest (its JUnit XML), junit, mocha or vitest (their JSON), tap, unittest or cargo
  service    optional: redis
  toolchain  optional: a folder under $ASDF_DATA_DIR/installs, whose bin both sides get first on PATH
  note       optional: how the commands depart from the source

The documented commands run with no sandbox, so list only repositories that you trust. Their results
are kept, and they run again only when the entry changes.
"""

import argparse
import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

from reports import READERS, Case, Comparison, compare

# Tests of permissions fail or skip as root, and in Provost's sandbox nobody is root.
SHELL = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0) + ["sh", "-c"]
CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
)
MANAGERS = {"PYENV_ROOT": ".pyenv", "RUSTUP_HOME": ".rustup", "ASDF_DATA_DIR": ".asdf"}
# Suites name Redis's usual port in their code, so no other will do.
REDIS_PORT = 6379
STATUSES = ("passed", "failed", "skipped")


class Failure(Exception):
    """One side of a repository gave no results."""


@dataclass
class Repository:
    name: str
    commit: str
    source: str
    install: list[str]
    test: list[str]
    report: str
    service: str = ""
    toolchain: str = ""
    note: str = ""

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def inputs(self) -> list[object]:
        return [self.commit, self.install, self.test, self.service, self.toolchain]


@dataclass
class Checkout:
    tree: Path
    environment: dict[str, str]

    def git(self, *arguments: str) -> None:
        author = ["-c", "user.name=Bench", "-c", "user.email=bench@example.invalid"]
        subprocess.run(["git", *author, *arguments], cwd=self.tree, env=self.environment, check=True)

    def run(self, command: list[str], output: Path, deadline: float, errors: Path | None = None) -> int:
        """Runs a command in a process group of its own, which ends with it."""
        with ExitStack() as files:
            process = subprocess.Popen(
                command,
                cwd=self.tree,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=files.enter_context(output.open("wb")),
                stderr=files.enter_context(errors.open("wb")) if errors else subprocess.STDOUT,
                start_new_session=True,
            )
        try:
            return process.wait(deadline - time.monotonic())
        except subprocess.TimeoutExpired:
            raise Failure(f"out of time; see {errors or output}") from None
        finally:
            for ending in signal.SIGTERM, signal.SIGKILL:
                with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, ending)
                    process.wait(10)


@contextmanager
def fresh_clone(repository: Repository, options: argparse.Namespace) -> Iterator[Checkout]:
    """A throwaway clone, with an empty home and so with empty caches."""
    environment = {name: os.environ[name] for name in ("PATH", *CERTIFICATES) if name in os.environ}
    for name, default in MANAGERS.items():
        environment[name] = os.environ.get(name, str(Path.home() / default))
    if repository.toolchain:
        programs = Path(environment["ASDF_DATA_DIR"], "installs", repository.toolchain, "bin")
        if not programs.is_dir():
            raise Failure(f"{programs} does not exist")
        environment["PATH"] = f"{programs}:{environment['PATH']}"
    with tempfile.TemporaryDirectory(prefix="clone-", dir=options.results) as root:
        home, tree = Path(root, "home"), Path(root, repository.folder)
        (home / ".cargo").mkdir(parents=True)
        tree.mkdir()
        checkout = Checkout(tree, environment | {"HOME": str(home), "CARGO_HOME": str(home / ".cargo")})
        checkout.git("clone", "--quiet", "--no-checkout", str(options.clones / repository.folder), ".")
        checkout.git("checkout", "--quiet", "-B", "main", repository.commit)
        checkout.git("remote", "remove", "origin")
        yield checkout


@contextmanager
def redis(folder: Path, log: Path) -> Iterator[None]:
    """Starts a server. Suites empty the database, so a port that another program holds is an error."""
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", REDIS_PORT))
        except OSError:
            raise Failure(f"port {REDIS_PORT} is in use") from None
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(REDIS_PORT), "--save", ""]
    with log.open("wb") as output, subprocess.Popen(command, cwd=folder, stdout=output) as server:
        try:
            deadline = time.monotonic() + 10
            while "Ready to accept connections" not in log.read_text():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise Failure(f"Redis did not start; see {log}")
                time.sleep(0.05)
            yield
        finally:
            server.kill()


def run_documented(repository: Repository, options: argparse.Namespace, kept: Path) -> dict[str, Any]:
    kept.mkdir(parents=True, exist_ok=True)
    for stale in kept.iterdir():
        stale.unlink()
    start = time.monotonic()
    deadline = start + options.reference_seconds
    with fresh_clone(repository, options) as checkout, ExitStack() as services:
        path = [checkout.tree / ".venv/bin", options.tools, checkout.environment["PATH"]]
        checkout.environment["PATH"] = ":".join(str(part) for part in path if part)
        for number, command in enumerate(repository.install):
            log = kept / f"install-{number}.log"
            if checkout.run([*SHELL, command], log, deadline):
                raise Failure(f"`{command}` failed; see {log}")
        if repository.service:
            services.enter_context(redis(checkout.tree.parent, kept / "redis.log"))
        codes = []
        for number, command in enumerate(repository.test):
            checkout.environment["REPORT"] = str(kept / f"test-{number}.report")
            codes.append(checkout.run([*SHELL, command], kept / f"test-{number}.log", deadline))
    return {"inputs": repository.inputs, "exit_codes": codes, "seconds": time.monotonic() - start}


def read_reports(repository: Repository, kept: Path) -> list[Case]:
    cases = []
    for number, command in enumerate(repository.test):
        log = kept / f"test-{number}.log"
        report = log.with_suffix(".report") if "$REPORT" in command else log
        try:
            found = list(READERS[repository.report](report.read_text(errors="replace")))
        except (OSError, ValueError, ParseError) as error:
            raise Failure(f"no readable report ({error}); see {log}") from None
        if not found:
            raise Failure(f"no tests ran; see {log}")
        cases += found
    return cases


def reference_side(repository: Repository, options: argparse.Namespace) -> tuple[list[Case], float]:
    kept = options.results / repository.folder / "reference"
    record = kept / "run.json"
    run = json.loads(record.read_text()) if record.exists() else {}
    if run.get("inputs") != repository.inputs:
        run = run_documented(repository, options, kept)
    cases = read_reports(repository, kept)
    record.write_text(json.dumps(run | {"cases": cases}, indent=1))
    return cases, run["seconds"]


def ask_provost(verb: str, checkout: Checkout, options: argparse.Namespace, kept: Path) -> dict[str, Any]:
    output, errors = kept / f"{verb}.json", kept / f"{verb}.stderr"
    deadline = time.monotonic() + options.provost_seconds
    code = checkout.run([str(options.provost), verb, "--json"], output, deadline, errors)
    try:
        answer: dict[str, Any] = json.loads(output.read_text())
    except ValueError:
        raise Failure(f"provost {verb} exited with {code} and no JSON; see {errors}") from None
    return answer


def plain_status(status: str) -> str:
    """JUnit XML counts an expected failure as skipped, and the readers count an error as failed."""
    if re.match(r"known_failure", status):
        return "skipped"
    return "failed" if status.startswith("error") else status


def provost_cases(setup: dict[str, Any]) -> list[Case]:
    """Provost's cases, with subtests counted in their test as the runners' reports count them."""
    cases = []
    for check in setup.get("checks", []):
        statuses: dict[str, str] = {}
        found = (check.get("tests") or {}).get("cases", {})
        for test, case in found.items():
            parent = re.sub(r" \[subtest \d+\]$", "", test)
            status = plain_status(case["status"])
            decides = parent == test or parent not in found or status == "failed"
            if decides and statuses.get(parent) != "failed":
                statuses[parent] = status
        cases += [Case(*item) for item in statuses.items()]
    return cases


def harmless_verdict(checkout: Checkout, options: argparse.Namespace, kept: Path) -> str:
    """The verdict on a patch that adds an empty line to the README."""
    readmes = sorted(path for path in checkout.tree.iterdir() if path.stem.lower() == "readme")
    with (readmes[0] if readmes else checkout.tree / "README").open("a") as readme:
        readme.write("\n")
    try:
        answer = ask_provost("verify", checkout, options, kept)
    except Failure as failure:
        return f"none ({failure})"
    return json.dumps(answer["verdict"]) if answer.get("verdict") else f"none ({answer.get('reason')})"


def describe(setup: dict[str, Any], comparison: Comparison) -> list[str]:
    lines = [
        f"{key}: {setup[key]}" for key in ("error", "obstacles", "lacks", "unrun_members") if setup.get(key)
    ]
    for check in setup.get("checks", []):
        tests = check.get("tests") or {}
        lines.append(f"`{check.get('command')}` ended {tests.get('ending')}")
        if tests.get("load_errors"):
            lines.append(f"load errors: {tests['load_errors']}")
    return lines + [f"{len(comparison.not_run)} tests that ran for the reference did not run for Provost"]


def counts(cases: list[Case]) -> str:
    counted = Counter(case.status for case in cases)
    others = "".join(f" +{number} {status}" for status, number in counted.items() if status not in STATUSES)
    return "/".join(str(counted[status]) for status in STATUSES) + others


def row(name: str, outcome: str, *cells: str) -> None:
    print(f"{name:30}{outcome:14}" + "".join(f"{cell:>17}" for cell in cells), flush=True)


def measure(repository: Repository, options: argparse.Namespace) -> bool:
    reference, seconds = reference_side(repository, options)
    cells = [counts(reference), f"{seconds:.0f}"]
    if not options.provost:
        row(repository.name, "reference", *cells)
        return True
    kept = options.results / repository.folder / "provost"
    kept.mkdir(exist_ok=True)
    for stale in kept.iterdir():
        stale.unlink()
    with fresh_clone(repository, options) as checkout:
        checkout.environment["PROVOST_HOME"] = str(checkout.tree.with_name("provost-home"))
        if repository.service:
            settings = f'[[sandbox.service]]\nname = "{repository.service}"\n'
            (checkout.tree / "provost.toml").write_text(settings)
            checkout.git("add", "--force", "provost.toml")
            checkout.git("commit", "--quiet", "--message", "Name the service that the tests need")
        start = time.monotonic()
        try:
            setup = ask_provost("setup", checkout, options, kept)
        except Failure as failure:
            setup = {"error": str(failure)}
        cases = provost_cases(setup)
        cells += [counts(cases), f"{time.monotonic() - start:.0f}"]
        comparison = compare(reference, cases, repository.report)
        same = not comparison.only_reference and not comparison.only_provost
        row(repository.name, "same" if same else "DIFFERENT", *cells)
        notes = [] if same else describe(setup, comparison)
        if same and not setup.get("ready"):
            notes.append(f"not ready: {setup.get('obstacles')}")
        if comparison.loosely_paired:
            notes.append(f"{len(comparison.loosely_paired)} names pair only with their numbers ignored")
        if options.verify and not same:
            notes.append(f"verdict on a harmless patch: {harmless_verdict(checkout, options, kept)}")
    (kept / "comparison.json").write_text(json.dumps({"notes": notes, **comparison._asdict()}, indent=1))
    for side, left in ("the reference", comparison.only_reference), ("Provost", comparison.only_provost):
        notes += [f"only {side}: {case.status} {case.id}" for case in left[: options.show]]
        if len(left) > options.show:
            notes.append(f"only {side}: {len(left) - options.show} more in {kept / 'comparison.json'}")
    for note in notes:
        print("    " + " ".join(note.split())[:300], flush=True)
    return same


def absolute(text: str) -> Path:
    return Path(text).absolute()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    add("clones", type=absolute, help="a folder of clones")
    add("names", nargs="*", help="the repositories to measure (default: all)")
    add("--provost", type=absolute, help="the binary; without it, only the references are made")
    add("--list", type=absolute, help="default: repositories.toml in the results folder")
    add("--results", type=absolute, help="default: results, beside the folder of clones")
    add("--tools", type=absolute, help="a folder of package managers, for the reference's PATH alone")
    add("--verify", action="store_true", help="where the sides differ, have a harmless patch judged")
    add("--show", type=int, default=5, help="how many differences to print for each side")
    add("--reference-seconds", type=float, default=300, help="the limit for one repository's commands")
    add("--provost-seconds", type=float, default=900, help="the limit for one command of Provost")
    options = parser.parse_intermixed_args()
    options.results = options.results or options.clones.with_name("results")
    listing = options.list or options.results / "repositories.toml"
    try:
        repositories = [Repository(**entry) for entry in tomllib.loads(listing.read_text())["repository"]]
    except (OSError, ValueError, KeyError, TypeError) as error:
        parser.error(f"cannot read {listing}: {error}")
    for one in repositories:
        if one.report not in READERS or one.service not in ("", "redis"):
            parser.error(f"{one.name} has an unknown report or service")
    if unknown := set(options.names) - {name for one in repositories for name in (one.name, one.folder)}:
        parser.error(f"not in the list: {', '.join(sorted(unknown))}")
    chosen = [one for one in repositories if not options.names or {one.name, one.folder} & {*options.names}]
    options.results.mkdir(parents=True, exist_ok=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))

    print("Counts are passed/failed/skipped.")
    row("", "", "reference", "seconds", *(["Provost", "seconds"] if options.provost else []))
    total = 0
    for repository in chosen:
        try:
            total += measure(repository, options)
        except (Failure, subprocess.CalledProcessError) as failure:
            row(repository.name, "NOT MEASURED", str(failure))
    print(f"{total} of {len(chosen)} {'are the same' if options.provost else 'have a reference'}.")


if __name__ == "__main__":
    main()
