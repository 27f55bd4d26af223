"""Reports which watched lines ran, from the tables of a runner and its workers."""

from __future__ import annotations

import json
import os
import warnings

from provost_coverage import Recorder, read
from provost_probes import Plan, parse


def report(recorder: Recorder, omits_failures: bool) -> None:
    recorder.check_tracer()
    folder, own = os.path.split(recorder.hits.path)
    slots = recorder.hits.slots
    tables = [read(f"{folder}/{name}").ljust(4 * slots, b"\0") for name in os.listdir(folder) if name.startswith(own)]
    records = []
    for file in recorder.files:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                plan = Plan(parse(read(file.path), file.path), file.lines)
        except (OSError, SyntaxError, ValueError, RecursionError):
            continue
        hit = {slot for slot in plan.slots.values() for it in tables if any(it[file.start + slot : 2 * slots : slots])}
        record = {
            "file": file.path,
            "run": [line for line, slot in plan.slots.items() if slot in hit],
            "not_run": [line for line, slot in plan.slots.items() if slot not in hit],
            "only_failing": [
                line for line, slot in plan.slots.items() if any(it[3 * slots + file.start + slot] for it in tables)
            ],
            "doubtful": any(table[2 * slots + file.start] for table in tables),
            "omits_failures": omits_failures,
        }
        records.append(f"{json.dumps(record)}\n")
    with open(f"{recorder.scratch}/coverage/python", "a", encoding="utf-8") as output:
        output.write("".join(records))
