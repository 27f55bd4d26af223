"""Loads Provost's exports with other projects' readers, and prints what they found. Usage: FORMAT FILE [KEY]"""

import base64
import json
import sys
from pathlib import Path
from typing import Any


def dsse(text: str, key: str) -> object:
    from google.protobuf.json_format import Parse, ParseDict
    from in_toto_attestation.predicates.test_result.v0.test_result_pb2 import TestResult
    from in_toto_attestation.v1.statement import Statement
    from in_toto_attestation.v1.statement_pb2 import Statement as Message
    from securesystemslib.dsse import Envelope
    from securesystemslib.signer import SSlibKey

    envelope = Envelope.from_dict(json.loads(text))
    envelope.verify([SSlibKey(key, "ed25519", "ed25519", {"public": key})], 1)
    Statement.copy_from_pb(Parse(envelope.payload, Message())).validate()
    statement = json.loads(envelope.payload)
    ParseDict(statement["predicate"], TestResult())
    return statement


def prov(text: str) -> object:
    from prov.model import ProvDocument

    document = ProvDocument.deserialize(content=text, format="json")
    assert document == ProvDocument.deserialize(content=document.serialize(format="json"), format="json")
    return document.get_provn()


def atif(text: str) -> object:
    from harbor.utils.trajectory_validator import TrajectoryValidator

    validator = TrajectoryValidator()
    assert validator.validate(json.loads(text)), validator.errors
    return json.loads(text)


def otlp(text: str) -> object:
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    def with_protobuf_ids(members: dict[str, Any]) -> dict[str, Any]:
        # OTLP writes ids in hex, where Protobuf's own JSON has base64.
        ids = {name: value for name, value in members.items() if name.endswith("Id")}
        return members | {
            name: base64.b64encode(bytes.fromhex(value)).decode() for name, value in ids.items()
        }

    request = ParseDict(json.loads(text, object_hook=with_protobuf_ids), ExportTraceServiceRequest())
    spans = request.resource_spans[0].scope_spans[0].spans
    known = {(span.trace_id, span.span_id) for span in spans}
    assert len(known) == len(spans)
    for span in spans:
        assert (len(span.trace_id), len(span.span_id)) == (16, 8)
        assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
        assert not span.parent_span_id or (span.trace_id, span.parent_span_id) in known
        assert all((link.trace_id, link.span_id) in known for link in span.links)
    return [
        {"name": span.name, "links": len(span.links)}
        | {item.key: item.value.string_value or item.value.int_value for item in span.attributes}
        for span in spans
    ]


if __name__ == "__main__":
    name, path, *keys = sys.argv[1:]
    print(json.dumps(globals()[name](Path(path).read_text(), *keys)))
