"""Measures one harness on one case, and prints the figures as JSON.

It is process 1 of its own process and network namespaces. So every other process that it sees is the
harness's, none outlives it, and none reaches anything but the mock.
"""

import fcntl
import json
import os
import socket
import sqlite3
import struct
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from scripted import Call, Mock

FILES = 100
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
TEST = "import unittest\n\n\nclass Test(unittest.TestCase):\n    def test(self):\n        pass\n"
TASK = """goal = 'Fix the bug'
expect = 'no-regression'
check = [{{ command = 'python3 -m unittest' }}]
model = {{ name = 'mock-model', url = '{url}', key_env = 'OPENAI_API_KEY' }}
limits = {{ model_calls = 5000, tool_calls = 5000, repeats = 0, repair_rounds = 0 }}
"""
CODEX = """model = 'mock-model'
model_provider = 'mock'
sandbox_mode = 'danger-full-access'
allow_login_shell = false
web_search = 'disabled'
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
model_providers.mock = {{ name = 'Mock', base_url = '{url}', env_key = 'OPENAI_API_KEY' }}
"""


@dataclass(frozen=True)
class Harness:
    shell: str = "bash"
    finish: Call | None = None
    argument: str = "command"


HARNESSES = {
    "provost": Harness(finish=("finish", {"summary": "done"})),
    "codex": Harness("exec_command", argument="cmd"),
    "dbos": Harness(),
    "langgraph": Harness(),
    "mini": Harness(finish=("bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"})),
    "openhands": Harness("terminal", ("finish", {"message": "done"})),
}


def peak_mib() -> float:
    """The peak resident memory of the harness's own process, and its helpers' proportional shares as they are now.

    Helpers such as sandboxes and shells map the same files, which their resident sizes would count again.
    """

    def field(file: Path, name: str) -> int:
        return sum(int(line.split()[1]) for line in file.read_text().splitlines() if line.startswith(name))

    main, *helpers = sorted(
        (path for path in Path("/proc").glob("[0-9]*") if path.name != "1"), key=lambda path: int(path.name)
    )
    kib = field(main / "status", "VmHWM:")
    for helper in helpers:
        with suppress(OSError):
            kib += field(helper / "smaps_rollup", "Pss:")
    return kib / 1024


def size(folder: Path) -> int:
    return sum(file.lstat().st_size for file in folder.rglob("*") if file.is_file())


class Case:
    def __init__(self, name: str, program: str, root: Path) -> None:
        self.name, self.program, self.root = name, program, root
        for folder in ("home", "state", "work", "tmp"):
            (root / folder).mkdir()
        self.env = {
            "PATH": os.defpath,
            "LANG": "C.UTF-8",
            "HOME": str(root / "home"),
            "TMPDIR": str(root / "tmp"),
            "TMUX_TMPDIR": str(root / "tmp"),
            "STATE": str(root / "state"),
            "CODEX_HOME": str(root / "state"),
            "PROVOST_HOME": str(root / "state"),
            "OPENAI_API_KEY": "dummy-key-for-the-mock",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "DO_NOT_TRACK": "1",
        }
        for number in range(FILES - 1):
            (root / f"work/module_{number}.py").write_text(f"VALUE = {number}\n")
        (root / "work/test_it.py").write_text(TEST)
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@localhost"]
        for arguments in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "Start"]):
            subprocess.run(["git", *arguments], cwd=root / "work", env=self.env, check=True)

    def play(self, command: str, steps: int) -> dict[str, float]:
        harness, peaks = HARNESSES[self.name], []

        def script(turn: int) -> Call | None:
            if turn < steps:
                return harness.shell, {harness.argument: command}
            peaks.append(peak_mib())
            return harness.finish

        mock = Mock(script)
        if self.name == "provost":
            (self.root / "task.toml").write_text(TASK.format(url=mock.url))
            argv = [self.program, "run", str(self.root / "task.toml")]
        elif self.name == "codex":
            (self.root / "state/config.toml").write_text(CODEX.format(url=mock.url))
            argv = [self.program, "exec", "Fix the bug"]
        else:
            argv = [self.program, "-B", str(Path(__file__).parent / f"drivers/with_{self.name}.py")]
        with (self.root / "log").open("wb") as log:
            started = time.monotonic()
            env = self.env | {"MOCK_URL": mock.url}
            subprocess.run(
                argv,
                env=env,
                cwd=self.root / "work",
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                check=False,
            )
        turns = mock.turns
        if len(turns) != steps + 1:
            sys.exit(
                f"{self.name} took {len(turns)} turns for {steps} steps:\n{(self.root / 'log').read_text()[-2000:]}"
            )
        busy = sum(later.received - turn.answered for turn, later in pairwise(turns))
        return {
            "start_ms": (turns[0].received - started) * 1000,
            "step_ms": busy * 1000 / max(steps, 1),
            "peak_mib": peaks[0],
        }

    def measure(self, command: str, steps: int) -> dict[str, float]:
        if self.name == "provost":
            self.play(command, 0)  # This caches the baseline.
        empty = size(self.root / "state")
        figures = self.play(command, steps) | {"disk_bytes": size(self.root / "state"), "empty_bytes": empty}
        if self.name == "provost":
            log = subprocess.run(
                [self.program, "log", "--json"],
                env=self.env,
                cwd=self.root / "work",
                capture_output=True,
                check=True,
            )
            figures["events"] = log.stdout.count(b"\n")
            with closing(sqlite3.connect(self.root / "state/journal.sqlite")) as journal:
                (figures["content_bytes"],) = journal.execute(
                    "SELECT sum(length(bytes)) FROM artifacts"
                ).fetchone()
        return figures


def main() -> None:
    if os.getpid() != 1 or [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("this needs namespaces of its own: run bench/peers")
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    name, program, root, command, steps = sys.argv[1:]
    print(json.dumps(Case(name, program, Path(root)).measure(command, int(steps))))


if __name__ == "__main__":
    main()
