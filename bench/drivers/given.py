"""What the benchmark gives every driver, and the shell tool of those harnesses that have none."""

import os
import subprocess
from pathlib import Path

URL, STATE, TASK = os.environ["MOCK_URL"], Path(os.environ["STATE"]), "Fix the bug"


def shell(command: str) -> str:
    done = subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    return f"{done.stdout}[exit {done.returncode}]"
