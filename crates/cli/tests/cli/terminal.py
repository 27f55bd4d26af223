"""Runs a program on a terminal of its own. The first argument lists what to wait for and what then to type."""

import contextlib
import json
import os
import pty
import select
import signal
import sys

dialogue = json.loads(sys.argv[1])
child, terminal = pty.fork()
if child == 0:
    if dialogue and not dialogue[0][0]:
        select.select([0], [], [])
    os.execv(sys.argv[2], sys.argv[2:])
# What waits for nothing is typed before the program starts.
if dialogue and not dialogue[0][0]:
    os.write(terminal, dialogue.pop(0)[1].encode() + b"\n")
# A question that the dialogue does not answer must fail the test, and not hang it.
signal.alarm(120)
unanswered = b""
with contextlib.suppress(OSError):
    while chunk := os.read(terminal, 4096):
        os.write(1, chunk)
        unanswered += chunk
        if dialogue and dialogue[0][0].encode() in unanswered:
            unanswered = b""
            os.write(terminal, dialogue.pop(0)[1].encode() + b"\n")
assert not dialogue, dialogue
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
