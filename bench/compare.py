"""Runs Provost and its peers in turn on the same cases, and prints a table of medians."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from case import HARNESSES

Figures = dict[str, float]

SHORT = ("true", 100)
LONG = ("head -c 1536 /dev/urandom | base64", 1000)
LONG_OUTPUT_BYTES = 2075 * LONG[1]


def run(name: str, program: Path, case: tuple[str, int]) -> Figures:
    isolated = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    if os.geteuid() != 0:
        isolated.append("--map-root-user")
    with tempfile.TemporaryDirectory(prefix="provost-bench-") as root:
        script = [sys.executable, "-B", str(Path(__file__).with_name("case.py")), name, str(program), root]
        done = subprocess.run([*isolated, *script, case[0], str(case[1])], stdout=subprocess.PIPE, check=True)
    figures: Figures = json.loads(done.stdout)
    print(f"{name}, {case[1]} steps: {figures}", file=sys.stderr)
    return figures


def interleaved(programs: dict[str, Path], case: tuple[str, int], rounds: int) -> dict[str, Figures]:
    all_rounds = [
        {name: run(name, program, case) for name, program in programs.items()} for _ in range(rounds)
    ]
    return {
        name: {key: statistics.median(one[name][key] for one in all_rounds) for key in all_rounds[0][name]}
        for name in programs
    }


def row(title: str, names: Iterable[str], results: dict[str, Figures], key: str, unit: float = 1) -> str:
    values = {name: figures[key] / unit for name, figures in results.items()}
    best = min(value for name, value in values.items() if name != "provost")
    cells = [f"{values[name]:,.1f}" if name in values else "not run" for name in names]
    return f"| {title} | {' | '.join(cells)} | {best / values['provost']:.1f} |"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/peers", description=__doc__)
    parser.add_argument("provost", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("venvs", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("codex", type=Path, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=5, help="of the short case")
    parser.add_argument(
        "--long-rounds", type=int, default=1, help="of the long case; each takes a quarter of an hour"
    )
    peers = [name for name in HARNESSES if name != "provost"]
    parser.add_argument("--peers", nargs="+", choices=peers, default=peers)
    parser.add_argument("--long-peers", nargs="+", choices=peers, help="those in the long case, if fewer")
    given = parser.parse_args()
    if min(given.rounds, given.long_rounds) < 1:
        parser.error("each case needs at least one round")
    programs = {"provost": given.provost} | {
        name: given.codex if name == "codex" else given.venvs / name / "bin/python3" for name in given.peers
    }
    short = interleaved(programs, SHORT, given.rounds)
    in_long = {
        name: path for name, path in programs.items() if name in ["provost", *(given.long_peers or peers)]
    }
    long = interleaved(in_long, LONG, given.long_rounds)

    print(f"| | {' | '.join(programs)} | Best peer ÷ Provost |\n{'| --- ' * (len(programs) + 2)}|")
    print(row("Milliseconds a step, 100 steps of `true`", programs, short, "step_ms"))
    print(row("Milliseconds to the first model request", programs, short, "start_ms"))
    print(row("Peak MiB, 1,000 steps of 2 KB", programs, long, "peak_mib"))
    print(row("MB on disk for that run", programs, long, "disk_bytes", 1e6))
    ours = long["provost"]
    all_in = (ours["disk_bytes"] - LONG_OUTPUT_BYTES) / ours["events"]
    each = (ours["disk_bytes"] - ours["empty_bytes"] - ours["content_bytes"]) / ours["events"]
    print(
        f"\nThe run adds its content and {each:,.0f} bytes for each of {ours['events']:,.0f} events. That is {all_in:,.0f}"
        f" if the {ours['empty_bytes']:,.0f} bytes that the home had before, and all content but the commands' output, count too."
    )


if __name__ == "__main__":
    main()
