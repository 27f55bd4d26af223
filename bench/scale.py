"""Shows how a verdict's time and memory grow with a suite, beside those of the suite's own command.

The project is generated, with a hundred pytest tests in each file. The patch is a fix with one new test, and
the baseline is cached. Memory is the peak of the one process: pytest's, or Provost's.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from fresh_clones import Checkout, absolute

TESTS_IN_FILE = 100
SOURCE = "def clamp(a):\n    return min(a, 10)\n"
TEST = "def test_{0}():\n    assert sum(map(calc.clamp, range(2000))) > {0}\n\n\n"
NEW_TEST = "def test_new():\n    assert calc.clamp(-1) == 0\n"


def measure(command: list[str], checkout: Checkout) -> tuple[float, float]:
    """The seconds and the MiB that a command takes."""
    start, peak, null = time.monotonic(), 0, subprocess.DEVNULL
    process = subprocess.Popen(command, cwd=checkout.tree, env=checkout.environment, stdout=null, stderr=null)
    while process.poll() is None:
        if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            peak = int(found[1])
        time.sleep(0.02)
    if process.returncode:
        raise SystemExit(f"`{' '.join(command)}` exited with {process.returncode}")
    return time.monotonic() - start, peak / 1024


def project(root: Path, tests: int) -> Checkout:
    checkout = Checkout(root / "project", {"PATH": os.environ["PATH"], "HOME": str(root)})
    checkout.tree.mkdir()
    (checkout.tree / "calc.py").write_text(SOURCE)
    (checkout.tree / ".gitignore").write_text("__pycache__\n.pytest_cache\n")
    text = "import calc\n\n\n" + "".join(map(TEST.format, range(TESTS_IN_FILE)))
    for number in range(tests // TESTS_IN_FILE):
        (checkout.tree / f"test_{number}.py").write_text(text)
    checkout.git("init", "--quiet")
    checkout.git("add", ".")
    checkout.git("commit", "--quiet", "--message", "Base")
    (checkout.tree / "calc.py").write_text(SOURCE.replace("min(a, 10)", "max(0, min(a, 10))"))
    (checkout.tree / "test_0.py").write_text(text + NEW_TEST)
    return checkout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--provost", type=absolute, required=True, help="the binary")
    parser.add_argument("--tests", type=int, default=1000, help="the size of the smaller suite")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    commands = [["python3", "-m", "pytest", "-q"], [str(options.provost), "verify", "--expect", "fix"]]
    print(f"{'':12}{'suite, s':>12}{'suite, MiB':>12}{'verdict, s':>12}{'verdict, MiB':>14}")
    rows = []
    for tests in options.tests, 10 * options.tests:
        with tempfile.TemporaryDirectory() as root:
            checkout = project(Path(root), tests)
            # The first round fills the caches.
            rounds = [
                [it for one in commands for it in measure(one, checkout)] for _ in range(options.rounds + 1)
            ]
        rows.append([statistics.median(column) for column in zip(*rounds[1:], strict=True)])
        print(f"{tests:<12}" + "".join(f"{cell:12.1f}" for cell in rows[-1]), flush=True)
    print(f"{'growth':12}" + "".join(f"{large / small:12.1f}" for small, large in zip(*rows, strict=True)))


if __name__ == "__main__":
    main()
