"""Checks a transcript of the scripted model server against the types in OpenAI's and Anthropic's SDKs.

A request must fit its API's streaming parameters, with every required member. An event may leave
members out, even required ones, but each member that it has must be described, with its type.
"""

import importlib
import json
import sys
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from types import UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin, get_type_hints

# It is installed only for this check, so its types are not known here.
pydantic = importlib.import_module("pydantic")

TYPES = {
    "Chat request": "openai.types.chat.completion_create_params:CompletionCreateParamsStreaming",
    "Chat event": "openai.types.chat:ChatCompletionChunk",
    "Messages request": "anthropic.types.message_create_params:MessageCreateParamsStreaming",
    "Messages event": "anthropic.types:RawMessageStreamEvent",
    "Responses request": "openai.types.responses.response_create_params:ResponseCreateParamsStreaming",
    "Responses event": "openai.types.responses:ResponseStreamEvent",
}
# The members of other servers that speak the chat API. OpenAI's own gets none of them from Provost.
FOREIGN = {
    # llama.cpp and DeepSeek stream reasoning here. It goes back only to the model that wrote it.
    "Chat event.choices[].delta.reasoning_content",
    "Chat request.messages[].reasoning_content",
    # Gemini signs a call here, and refuses one that comes back without a signature.
    "Chat event.choices[].delta.tool_calls[].extra_content",
    "Chat request.messages[].tool_calls[].extra_content",
    # OpenRouter caches for Anthropic's models only when asked to.
    "Chat request.cache_control",
}
# Anthropic's SDK drops this event before it gives the others a type.
PING = {"api": "Messages", "kind": "event", "body": {"type": "ping"}}


@cache
def members(hint: Any) -> tuple[dict[str, Any], list[str]]:
    """The type of each member, and the names of the required ones."""
    if issubclass(hint, pydantic.BaseModel):
        fields = {field.alias or name: field for name, field in hint.model_fields.items()}
        return {k: v.annotation for k, v in fields.items()}, [k for k in fields if fields[k].is_required()]
    known = get_type_hints(hint, include_extras=True)
    return known, [name for name in known if get_origin(known[name]) is Required]


def faults(value: Any, hint: Any, place: str) -> list[str]:
    """How `value` departs from `hint`. Pydantic itself would let unknown members and iterables pass."""
    origin, inner = get_origin(hint) or hint, get_args(hint)
    if hint in (Any, object):
        return []
    if origin in (Annotated, Required, NotRequired):
        return faults(value, inner[0], place)
    if origin in (Union, UnionType):
        # The choice that was meant is one of the right shape and tag.
        wrong = (f"{place} may not", f"{place}.type may not", f"{place}.role may not")
        choices = (faults(value, choice, place) for choice in inner)
        return min(choices, key=lambda found: (any(fault.startswith(wrong) for fault in found), len(found)))
    if origin is Literal:
        fits = any(type(value) is type(one) and value == one for one in inner)
    elif isinstance(value, dict) and origin in (dict, Mapping):
        return [fault for name, one in value.items() for fault in faults(one, inner[1], f"{place}.{name}")]
    elif isinstance(value, dict) and issubclass(origin, (dict, pydantic.BaseModel)):
        known, required = members(hint)
        found = [f"{place} lacks {name}" for name in required if name not in value and " request" in place]
        for name, member in value.items():
            if name in known:
                found += faults(member, known[name], f"{place}.{name}")
            elif f"{place}.{name}" not in FOREIGN:
                found.append(f"{place}.{name} is not described")
        return found
    elif isinstance(value, list) and origin in (list, Iterable):
        return [fault for item in value for fault in faults(item, inner[0], f"{place}[]")]
    else:
        fits = type(value) is hint or (type(value), hint) == (int, float)
    return [] if fits else [f"{place} may not be {json.dumps(value):.60}"]


def main(transcript: Path) -> int:
    entries = [json.loads(line) for line in set(transcript.read_bytes().splitlines())]
    failed = False
    for name, path in TYPES.items():
        bodies = [one["body"] for one in entries if f"{one['api']} {one['kind']}" == name and one != PING]
        found = {fault for body in bodies for fault in faults(body, resolve_name(path), name)}
        print(f"{name}s: {len(bodies)} different, with {len(found)} faults", *sorted(found), sep="\n  ")
        failed |= bool(found) or not bodies
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
