"""Cuts a hole for each drill in a copy of the source. A hole is open only in a program named for its drill."""

import sys
from pathlib import Path

# The drill, the file, the text, and what takes its place. OPEN stands for the condition.
HOLES = [
    # The sandbox shares the host's network.
    (
        "hostile_file",
        "sandbox/src/launch.rs",
        ".args(ISOLATION)",
        '.args(ISOLATION).args(OPEN.then_some("--share-net"))',
    ),
    # A run of tests that exits with 0 is believed.
    (
        "empty_test_run",
        "core/src/acceptance/mod.rs",
        "    reasons.sort_by_key(",
        "    if OPEN { reasons.clear(); }\n    reasons.sort_by_key(",
    ),
    # An unknown outcome is taken not to have happened.
    (
        "kill",
        "core/src/plan/outside.rs",
        "let alone =",
        "if OPEN { return draft.emit(Event::Settled { effect, settlement: Settlement::Absent }); } let alone =",
    ),
    # Other runs' calls in flight are not counted.
    ("budget_edge", "core/src/pool.rs", "None if shortfall(", "None if !OPEN && shortfall("),
    # An approval is not bound to the policy.
    (
        "policy_change",
        "core/src/approval.rs",
        "then.policy != now.policy",
        "!OPEN && then.policy != now.policy",
    ),
    # Signatures are not checked.
    (
        "receipt",
        "journal/src/signed.rs",
        "Signature::from_slice(signature)",
        "OPEN || Signature::from_slice(signature)",
    ),
    # The index is fed as runs come, and cannot be made again.
    (
        "deleted_index",
        "audit/src/search.rs",
        "all_runs()?.into_iter().enumerate()",
        "all_runs()?.into_iter().enumerate().rev().take(if OPEN { 1 } else { usize::MAX })",
    ),
]

for drill, file, text, holed in HOLES:
    path = Path(sys.argv[1], "crates", file)
    source = path.read_text()
    if source.count(text) != 1:
        sys.exit(f"the hole for {drill} no longer fits {file}")
    is_open = f'std::env::current_exe().unwrap().ends_with("{drill}")'
    path.write_text(source.replace(text, holed.replace("OPEN", is_open)))
    print(drill)
