"""Checks a bundle without Provost. Usage: BUNDLE KEY...

It needs the `cryptography` package. It checks signatures, links, heads, artifacts' digests and that each
attempt was admitted. `provost receipt check` also follows approvals, verdicts and hand-overs of keys, and
finds missing artifacts and children.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

RECEIPT = ["step_id", "action_id", "params", "success", "ts_ms", "seq", "actor", "prev_hash"]
HEAD = ["chain_id", "count", "head_hash", "asserted_ts_ms"]


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def require(holds: bool, place: str, otherwise: str) -> None:
    if not holds:
        sys.exit(f"{place}: {otherwise}")


def check_signature(place: str, item: dict[str, Any], prefix: str, order: list[str], keys: list[str]) -> None:
    members = {name: item[name] for name in order if name in item}
    if "params" in members:
        members["params"] = json.loads(json.dumps(members["params"], sort_keys=True))
    signed = prefix + json.dumps(members, separators=(",", ":"), ensure_ascii=False)
    require(item["public_key"] in keys, place, "its key is not trusted")
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(item["public_key"]))
    try:
        key.verify(bytes.fromhex(item["signature"]), signed.encode())
    except InvalidSignature:
        sys.exit(f"{place}: its signature does not match")


def check_chain(folder: Path, keys: list[str]) -> int:
    hashes: list[str] = []
    admitted = None
    for seq, line in enumerate((folder / "receipts.jsonl").read_bytes().splitlines()):
        place, record = f"{folder}/receipts.jsonl, line {seq + 1}", json.loads(line)
        check_signature(place, record, "", RECEIPT, keys)
        require(record["seq"] == seq, place, "it is out of sequence")
        require(record.get("prev_hash") == (hashes[-1] if hashes else None), place, "its link is broken")
        hashes.append(sha256(line))
        event = record["params"]["event"]
        if event["type"] == "decided":
            decision = event["ruling"]["decision"]
            is_admitted = decision == "allow" or (decision == "ask" and "approval" in event)
            admitted = event["op"] if is_admitted else None
        elif event["type"] == "attempted":
            require(event["op"] == admitted, place, "no decision admitted it")
            admitted = None
    place, head = f"{folder}/head.json", json.loads((folder / "head.json").read_bytes())
    check_signature(place, head, "agent-receipt-head-v1:", HEAD, keys)
    ends = [head["chain_id"], head["count"], head["head_hash"]]
    require(ends == [*hashes[:1], len(hashes), *hashes[-1:]], place, "it is not the head of these records")
    return len(hashes)


def main(bundle: Path, keys: list[str]) -> None:
    records = sum(check_chain(folder, keys) for folder in [bundle, *bundle.glob("children/*")])
    for artifact in bundle.glob("artifacts/*"):
        require(sha256(artifact.read_bytes()) == artifact.name, str(artifact), "it does not match its digest")
    print(f"{records} records are signed and linked")


if __name__ == "__main__":
    require(len(sys.argv) > 2, "usage", "check_receipt.py BUNDLE KEY...")
    main(Path(sys.argv[1]), sys.argv[2:])
